/*
 * Lets a thread of perfglass see a sampled thread's memory as it was at the sample, without stopping it by a
 * signal or by ptrace.
 *
 * Our thread is pinned to the CPU of the sample, and the sample's interrupt wakes it. If the scheduler
 * prefers it, it takes the CPU before the sampled thread runs on. The scheduler is free to refuse, and to
 * move the sampled thread to another CPU, so what was read counts only if the kernel's own statistics show
 * that:
 *
 *   - our thread got the CPU as soon as it was woken, and has kept it since;
 *   - the sampled thread is still on this CPU, where it cannot have run.
 *
 * All functions are for the pinned thread alone.
 */
#pragma once

#include "base/memory.h"

/* The first two numbers after the CPU time in /proc/thread-self/schedstat. */
struct queueing {
    uint64_t waiting_time; /* How long the thread has waited for a CPU, in all. */
    uint64_t turns;        /* How often it got one. */
};

struct preemption {
    int cpu;
    bool is_possible; /* The thread is pinned, and the kernel keeps the statistics. */
    bool is_real_time;
    int own_statistics;
    struct queueing before_sleep;
    int other_tid, other_status; /* The last sampled thread, and its open /proc/PID/task/TID/stat. */
};

/*
 * Pins the calling thread, unless the user has kept perfglass off that CPU, and gives it what priority this
 * user may have.
 */
struct preemption preemption_begin(int cpu);
void preemption_end(struct preemption *preemption);

/* Call this just before each sleep. */
void preemption_prepare(struct preemption *preemption);
/*
 * Whether a thread that was sampled during that sleep has run no instruction of its own since. `in_kernel`
 * says that it was sampled in the kernel, where it may have gone on, or blocked.
 */
bool preemption_has_held(struct preemption *preemption, int pid, int tid, bool in_kernel);
