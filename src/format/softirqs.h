/* The kernel's softirq vectors, which tracepoints give by number. */
#pragma once

#include "base/memory.h"

/* The numbers are those of the kernel's include/linux/interrupt.h. */
enum softirq {
    SOFTIRQ_HI,
    SOFTIRQ_TIMER,
    SOFTIRQ_NET_TX,
    SOFTIRQ_NET_RX,
    SOFTIRQ_BLOCK,
    SOFTIRQ_IRQ_POLL,
    SOFTIRQ_TASKLET,
    SOFTIRQ_SCHED,
    SOFTIRQ_HRTIMER,
    SOFTIRQ_RCU,
    SOFTIRQ_COUNT
};

/* The name that /proc/softirqs shows, or NULL if there is no such vector. */
static inline const char *softirq_name(uint64_t vector)
{
    static const char *const names[SOFTIRQ_COUNT] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                                     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
    return vector < SOFTIRQ_COUNT ? names[vector] : NULL;
}
