/*
 * Sends function-call and reschedule IPIs from CPU 0 to CPU 1 until the kernel has counted argv[1] of each,
 * and prints its counts.
 */
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int spinning, woken;
static int wakeups[2];

static void pin(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        exit(1);
}

static void *spin(void *unused)
{
    pin(1);
    for (;;)
        spinning = 1;
}

/* Waking it preempts the spinner. */
static void *wait_for_bytes(void *unused)
{
    pin(1);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    for (char byte; woken++, read(wakeups[0], &byte, 1) == 1;)
        continue;
    return NULL;
}

static long counted(const char *label)
{
    char line[512], *found = NULL;
    FILE *file = fopen("/proc/interrupts", "r");
    if (!file)
        abort();
    while (!found && fgets(line, sizeof line, file))
        found = strstr(line, label);
    fclose(file);
    if (!found)
        abort();
    long first = strtol(found + strlen(label), &found, 10);
    return first + strtol(found, NULL, 10);
}

int main(int count, char **arguments)
{
    pthread_t thread;
    pin(0);
    if (count < 2 || pipe(wakeups) != 0 ||
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0)
        return 1;
    pthread_create(&thread, NULL, spin, NULL);
    pthread_create(&thread, NULL, wait_for_bytes, NULL);
    while (!spinning || !woken)
        usleep(1000);
    long calls = counted("CAL:"), reschedules = counted("RES:");
    long wanted = strtol(arguments[1], NULL, 10);
    while (counted("CAL:") - calls < wanted || counted("RES:") - reschedules < wanted) {
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
        int woken_before = woken;
        if (write(wakeups[1], "", 1) != 1)
            return 1;
        /* Two wake-ups would share one IPI if CPU 1 did not run between them. */
        do
            usleep(3000);
        while (woken == woken_before);
    }
    printf("%ld %ld\n", counted("CAL:") - calls, counted("RES:") - reschedules);
    return 0;
}
