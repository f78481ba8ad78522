/* Uses a given amount of CPU time in the function that it is inlined into, however busy the machine is. */
#pragma once

#include <time.h>

#define SEPARATE __attribute__((noinline, used))

static inline long long cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline double cpu_seconds(void)
{
    return (double)cpu_nanoseconds() / 1e9;
}

/*
 * A virtual machine that is paused may count the pause as CPU time, though it gives no samples. So one step
 * of a loop counts for no more than this many nanoseconds, which is several times what a step takes in QEMU.
 */
#define LONGEST_STEP 10000000

/* Repeats a step of about a millisecond or less until the steps have used that much CPU time. */
#define FOR_CPU_SECONDS(seconds)                                                                             \
    for (long long left = (long long)((seconds)*1e9), before = cpu_nanoseconds(), after; left > 0;           \
         after = cpu_nanoseconds(), left -= after - before < LONGEST_STEP ? after - before : LONGEST_STEP,   \
                   before = after)

#define BURN(seconds)                                                                                        \
    FOR_CPU_SECONDS(seconds)                                                                                 \
        for (int turn = 0; turn < 500000; turn++)                                                            \
    __asm__ volatile("")

/* Put this after a call, so that the compiler does not turn it into a tail call. */
#define KEEP_FRAME() __asm__ volatile("")
