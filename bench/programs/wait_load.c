/*
 * wait_load IDLE_THREADS idle|sleep|switch SECONDS: a load for measuring what recording waits costs.
 *
 * It parks the idle threads, and then for SECONDS does nothing, sleeps 200 us at a time, or passes a byte
 * between two threads on one CPU. It prints, for those seconds, its context switches, its CPU time, its
 * parent's CPU time and the elapsed time. The last number is its parent's CPU time while the threads started.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { SMALL_STACK = 256 << 10, SETTLING_US = 600000, ROUNDS_PER_CLOCK_READ = 100 };

static int pipes[2][2];

static long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static long switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void *stay_idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *echo(void *unused)
{
    for (char byte; read(pipes[0][0], &byte, 1) == 1 && write(pipes[1][1], &byte, 1) == 1;)
        continue;
    return unused;
}

static void pass_bytes(void)
{
    char byte = 0;
    for (int i = 0; i < ROUNDS_PER_CLOCK_READ; i++)
        if (write(pipes[0][1], &byte, 1) != 1 || read(pipes[1][0], &byte, 1) != 1)
            exit(1);
}

static void start_thread(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    if (pthread_create(&thread, &attributes, function, NULL))
        exit(1);
}

int main(int count, char **arguments)
{
    clockid_t parent;
    if (count != 4 || pipe(pipes[0]) || pipe(pipes[1]) || clock_getcpuclockid(getppid(), &parent))
        return 2;
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    long parent_at_start = nanoseconds(parent), duration = (long)(atof(arguments[3]) * 1e9);
    for (int i = atoi(arguments[1]); i > 0; i--)
        start_thread(stay_idle);
    start_thread(echo);
    /* The recorder needs a while to catch up with many new threads. */
    usleep(atoi(arguments[1]) ? SETTLING_US : SETTLING_US / 10);

    long first_switches = switches(), own = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    long parents = nanoseconds(parent), began = nanoseconds(CLOCK_MONOTONIC);
    while (nanoseconds(CLOCK_MONOTONIC) < began + duration) {
        if (strcmp(arguments[2], "switch") == 0)
            pass_bytes();
        else
            usleep(strcmp(arguments[2], "sleep") == 0 ? 200 : (useconds_t)(duration / 1000));
    }
    printf("%ld %ld %ld %ld %ld\n", switches() - first_switches, nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - own,
           nanoseconds(parent) - parents, nanoseconds(CLOCK_MONOTONIC) - began, parents - parent_at_start);
    return 0;
}
