/*
 * switch_cost CPUS: prints the nanoseconds of CPU time that a switch between two threads takes.
 *
 * A recorder gives each thread two events for each CPU. To have as many as on a machine with CPUS processors,
 * this program adds inherited events on a CPU that it does not run on.
 */
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { ROUND_TRIPS = 20000 };

static int pipes[2][2];

static void *bounce(void *argument)
{
    long side = (long)argument;
    char byte = 0;
    for (int i = 0; i < ROUND_TRIPS; i++)
        if (((side || i) && read(pipes[side][0], &byte, 1) != 1) || write(pipes[!side][1], &byte, 1) != 1)
            exit(1);
    return NULL;
}

static double cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int count, char **arguments)
{
    cpu_set_t first = {0};
    CPU_SET(0, &first);
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .inherit = 1,
                                   .exclude_kernel = 1};
    for (long cpu = sysconf(_SC_NPROCESSORS_ONLN); cpu < atol(arguments[count - 1]); cpu++)
        for (int event = 0; event < 2; event++)
            if (syscall(SYS_perf_event_open, &attr, 0, 1, -1, 0) < 0)
                return 1;
    if (sched_setaffinity(0, sizeof first, &first) != 0 || pipe(pipes[0]) != 0 || pipe(pipes[1]) != 0)
        return 1;
    pthread_t threads[2];
    double start = cpu_time();
    for (long side = 0; side < 2; side++)
        pthread_create(&threads[side], NULL, bounce, (void *)side);
    for (long side = 0; side < 2; side++)
        pthread_join(threads[side], NULL);
    printf("%.0f\n", (cpu_time() - start) / (2 * ROUND_TRIPS));
}
