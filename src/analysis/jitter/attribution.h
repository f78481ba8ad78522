/*
 * Splits a gap among what the kernel was seen doing in it, each cause without the time of those nested in it.
 *
 * Getting into and out of an interrupt lies outside its tracepoints, and in a VM is most of the gap. That
 * time is charged to the interrupt as long as it is about what this interrupt usually costs. A stall from
 * outside ends with the interrupts that became due in it, and they are charged only their usual cost.
 */
#pragma once

#include "analysis/jitter/jitter.h"

enum mark_type {
    MARK_ENTER,
    MARK_EXIT,
    MARK_DONE,   /* something that is seen only once, after it took `ns` */
    MARK_RENAME, /* a better name for what was last entered */
    MARK_TASK,   /* the CPU goes to this task */
    MARK_AWAY,   /* the same, unless a MARK_TASK has said so */
    MARK_BACK,
};

struct mark {
    uint64_t time;
    enum mark_type type;
    uint32_t cause;
    uint64_t ns;
    int tid; /* of a MARK_TASK */
};
typedef VECTOR(struct mark) mark_vector;

/* What counters say about the time from the last gap to the end of this one. */
struct gap_clues {
    uint64_t missing_ns; /* by which the thread's CPU time fell behind the clock */
    uint32_t smis, switches, faults;
};

struct usual_cost {
    double overhead, inside;
    uint32_t seen;
};

/* Of one CPU. Set the members before `marks`; append marks in time order. */
struct attribution {
    struct jitter *jitter;
    bool is_virtual;
    /* Optional: whether a task is the kernel's, and the longest that it can have run since then. */
    bool (*is_kernel_thread)(int tid);
    uint64_t (*longest_run)(void *context, int tid, uint64_t since);
    /* With longest_run: the cause of the task that had `ns` unseen since then, or 0. */
    uint32_t (*successor)(void *context, uint64_t since, uint64_t ns);
    void *context;
    mark_vector marks;
    size_t used;
    VECTOR(struct usual_cost) usual; /* by cause */
};

/* Adds the parts of a gap, whose marks must have been appended. Gaps come in time order. */
void attribute_gap(struct attribution *attribution, struct gap *gap, struct gap_clues clues);
/* Drops the marks that no later gap needs. */
void attribution_trim(struct attribution *attribution);
void attribution_free(struct attribution *attribution);

#define UNNAMED_TASK "another task"
#define LATER_TASKS "tasks after the first (--all-tasks names them)"
#define SMI_NAME "system management interrupt"
