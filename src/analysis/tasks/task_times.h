/* The answer of `report --tasks`: the tree of processes, the times of each thread, and the CPUs in use. */
#pragma once

#include "analysis/tasks/phases.h"
#include "model/filter.h"
#include "model/health/health.h"
#include "model/tasks/lifetimes.h"

struct state_times {
    uint64_t running, runnable, blocked;
    bool is_estimated; /* Some of `running` comes from counting samples. */
};

/* A lifetime's times. They have the same index. */
struct task_entry {
    struct state_times own;
    uint64_t sampled; /* The part of its CPU time that gave samples. */
    bool is_selected;

    /* The rest is set for leaders, and is about the selected threads of their process. */
    struct state_times process;
    uint64_t process_end;
    bool process_has_end;
    u32_vector threads, children;
};

struct tree_row {
    uint32_t leader, depth;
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

/* Of the filter, only the commands, pids and tids are used. */
void task_times_find(struct task_times *times, struct recording *recording,
                     const struct sample_filter *filter);
void task_times_free(struct task_times *times);
