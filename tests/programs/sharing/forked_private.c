/* Two processes with private memory at the same address.
 * Expect nothing
 */
#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

struct stats {
    long rx;
    int unused;
    APART long tx;
};

struct stats stats;

static void work(void *object, int thread)
{

    if (thread % 2) {
        REPEAT BUMP(stats.rx);
    } else {
        REPEAT BUMP(stats.tx);
    }
}

int main(int count, char **arguments)
{
    configure(arguments);
    struct job job = {0, work, NULL, fork() == 0};
    run_job(&job);
    wait(NULL);
}
