/*
 * Bounds how long another task can have run since some moment, from its CPU time in /proc. Tracepoints on our
 * own thread see who takes the CPU from it, but not who gets it next. All zeroes is the empty set.
 */
#pragma once

#include "base/map.h"

struct time_reading {
    uint64_t at, used;
};

/* The tasks that were last asked about for one CPU. */
struct task_times {
    struct followed_task {
        int tid;
        uint64_t asked_at;
        struct time_reading readings[2]; /* the newer first */
    } tasks[16];
};

bool task_is_kernel_thread(int tid);
/* Notes the CPU time of every process, which includes all kernel threads. */
void task_times_note_all(struct map *at_start);
/* UINT64_MAX if the task is gone. */
uint64_t task_times_since(struct task_times *times, const struct map *at_start, int tid, uint64_t since);
/* Reads the tasks that were asked about lately, which makes the next bounds tight. */
void task_times_refresh(struct task_times *times);
