/*
 * Computes the result of `report --tasks`: the tree of processes, the times of each thread, and how many CPUs
 * were busy over time.
 */
#pragma once

#include "analysis/tasks/phases.h"
#include "model/filter.h"
#include "model/health/health.h"
#include "model/tasks/lifetimes.h"

struct profile;

struct task_states {
    uint64_t running, runnable, blocked;
    bool is_estimated; /* Some of `running` comes from counting samples. */
};

/* The times of one thread. Its index in `entries` is that of its lifetime in `lifetimes`. */
struct task_entry {
    struct task_states own;
    uint64_t sampled; /* The part of its CPU time that gave samples. */
    bool is_selected; /* The thread passes the filter, and is shown. */

    /* The rest is set only for a process's main thread, and covers the selected threads of that process. */
    struct task_states process;
    uint64_t process_end; /* When the last of those threads ended. */
    bool process_has_end; /* All of them exited during the recording. */
    /* The indexes of those threads, and of the main threads of the child processes. */
    u32_vector threads, children;
};

struct tree_row {
    uint32_t leader, depth; /* The index of a process's main thread, and its depth in the tree. */
};

struct task_times {
    struct lifetimes lifetimes;
    VECTOR(struct task_entry) entries;
    VECTOR(struct tree_row) tree; /* Each process follows its parent, and siblings are in order of start. */
    phase_list phases;            /* Empty if no event tells when the CPU time was used. */
    bool has_cpu_time;            /* If not, the recording has neither totals nor samples of time. */
    bool has_states;              /* `runnable` and `blocked` are known. */
    struct health health;
};

/* Fills in `times`. Of the filter, only the commands, pids and tids are used. */
void task_times_find(struct task_times *times, struct recording *recording,
                     const struct sample_filter *filter);
/*
 * As task_times_find, but without `phases` and `health`. `profile` must be a profile of the recording by
 * thread and time, made with this filter. If it contains all the samples, they are not read again.
 */
void task_times_find_tree(struct task_times *times, struct recording *recording,
                          const struct profile *profile, const struct sample_filter *filter);
void task_times_free(struct task_times *times);
