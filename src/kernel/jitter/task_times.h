/*
 * Bounds how long another task can have run since some moment, from its CPU time in /proc. Tracepoints on our
 * own thread see who takes the CPU from it, but not who gets it next. All zeroes is the empty set.
 */
#pragma once

#include "base/map.h"

struct time_reading {
    uint64_t at, used, seen;
};

/* The tasks that last took one CPU from our thread. */
struct task_times {
    struct followed_task {
        int tid;
        uint32_t label;
        uint64_t seen, seen_at;          /* how long it was seen to have the CPU, and when last */
        struct time_reading readings[2]; /* the newer first */
    } tasks[16];
};

bool task_is_kernel_thread(int tid);
/* Notes the CPU time of every process, which includes all kernel threads. */
void task_times_note_all(struct map *at_start);
/* The task took the CPU at `time`, and our thread got it back `ns` later. `label` is the caller's. */
void task_times_note_turn(struct task_times *times, int tid, uint32_t label, uint64_t time, uint64_t ns);
/* UINT64_MAX if the task is gone. */
uint64_t task_times_since(struct task_times *times, const struct map *at_start, int tid, uint64_t since);
/* The label of the one task on this CPU that has used `ns` more than was seen since then; 0 if there is not
 * just one. */
uint32_t task_times_claim(struct task_times *times, int cpu, uint64_t since, uint64_t ns);
/* Reads the tasks that were seen lately, which makes the next bounds tight. */
void task_times_refresh(struct task_times *times);
