/*
 * Finds an upper bound for how long another task has run since some time, from its CPU time in /proc.
 * Tracepoints on the spinning thread show which task preempts it, but not which tasks run after that one. A
 * zeroed `struct task_times` is empty.
 */
#pragma once

#include "base/map.h"

struct time_reading {
    uint64_t at;   /* When /proc was read, or 0 if it has not been. */
    uint64_t used; /* The task's CPU time. */
    uint64_t seen; /* The task's `seen` at that time. */
};

/* The tasks that have most recently preempted the spinning thread of one CPU. */
struct task_times {
    struct followed_task {
        int tid;
        uint32_t label;                  /* The number by which the caller knows it. */
        uint64_t seen;                   /* The time on the CPU that has been attributed to it. */
        uint64_t seen_at;                /* When it last preempted the thread. */
        struct time_reading readings[2]; /* The newer one comes first. */
    } tasks[16];
};

bool task_is_kernel_thread(int tid);
/* Notes the CPU time of every process, which includes all kernel threads. */
void task_times_note_all(struct map *at_start);
/* Notes that the task preempted the spinning thread at `time`, and that the thread ran again `ns` later. */
void task_times_note_preemption(struct task_times *times, int tid, uint32_t label, uint64_t time,
                                uint64_t ns);
/* Returns the most CPU time that the task can have used since `since`, or UINT64_MAX if it is gone. */
uint64_t task_times_since(struct task_times *times, const struct map *at_start, int tid, uint64_t since);
/*
 * Looks for a task on this CPU that has used about `ns` more CPU time since `since` than was attributed to
 * it. If there is exactly one, attributes the time to it and returns its label. Otherwise returns 0.
 */
uint32_t task_times_claim(struct task_times *times, int cpu, uint64_t since, uint64_t ns);
/* Reads the CPU times of the recently seen tasks, which makes the next bounds tighter. */
void task_times_refresh(struct task_times *times);
