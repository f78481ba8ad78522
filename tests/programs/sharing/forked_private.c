/* Two processes with private memory at the same address.
 * Expect nothing
 */
#include "stats.h"

#include <sys/wait.h>
#include <unistd.h>

struct stats stats;

int main(int count, char **arguments)
{
    configure(arguments);
    struct job job = {0, count_atomically, &stats, fork() == 0};
    run_job(&job);
    wait(NULL);
}
