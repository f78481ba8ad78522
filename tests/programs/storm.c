/* storm COUNT COMMAND...: runs the command that many times, and prints the CPU seconds that they used. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    for (long left = count > 2 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--) {
        pid_t child;
        if (posix_spawn(&child, arguments[2], NULL, NULL, arguments + 2, environ) != 0)
            return 1;
        waitpid(child, NULL, 0);
    }
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    printf("%f\n", (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
    return 0;
}
