/* Two processes that map the same memory at different addresses.
 * Expect false: stats.rx stats.tx
 */
#include "stats.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    int file = memfd_create("stats", 0);
    configure(arguments);
    if (ftruncate(file, 4096) != 0)
        return 1;
    int number = fork() == 0;
    char *memory =
        mmap((char *)0x10000000 + number * 0x100000, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    struct job job = {0, count_atomically, memory, number};
    run_job(&job);
    fprintf(stderr, "rate %f\n", (double)job.rounds / settings.seconds);
    wait(NULL);
}
