/* Uses a given amount of CPU time in the function that it is inlined into, however busy the machine is. */
#pragma once

#include <time.h>

#define SEPARATE __attribute__((noinline, used))

static inline double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define BURN(seconds)                                                                                        \
    for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;)                                       \
        for (int turn = 0; turn < 500000; turn++)                                                            \
    __asm__ volatile("")

/* Put this after a call, so that the compiler does not turn it into a tail call. */
#define KEEP_FRAME() __asm__ volatile("")
