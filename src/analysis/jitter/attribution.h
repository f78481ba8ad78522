/*
 * Attributes the time of a gap to the interrupts and tasks that were traced during it. A handler is not
 * charged for the handlers that were nested in it.
 *
 * Entering and leaving an interrupt happens outside its tracepoints, and in a VM this overhead is most of the
 * gap. It is charged to the interrupt as long as it is near the usual overhead of that interrupt. When a
 * hypervisor or the firmware stops the CPU, the interrupts that became due meanwhile run at the end of the
 * gap. They did not cause it, so they are charged only their usual overhead.
 */
#pragma once

#include "analysis/jitter/jitter.h"

enum mark_type {
    MARK_ENTER,  /* A handler begins. */
    MARK_EXIT,   /* The innermost handler ends. */
    MARK_DONE,   /* A handler that is reported only at its end has run for `ns`. */
    MARK_RENAME, /* The innermost interrupt turns out to have this more specific cause. */
    MARK_TASK,   /* The CPU switches to this task. */
    MARK_AWAY,   /* Our thread is switched out. This is ignored after a MARK_TASK. */
    MARK_BACK,   /* Our thread is switched in again. */
};

/* One traced event on the measured CPU. */
struct mark {
    uint64_t time;
    enum mark_type type;
    uint32_t cause; /* an index into the run's `causes` */
    uint64_t ns;    /* the duration, for MARK_DONE */
    int tid;        /* the task, for MARK_TASK */
};
typedef VECTOR(struct mark) mark_vector;

/* How counters changed between the end of the previous gap and the end of this one. */
struct gap_clues {
    uint64_t missing_ns; /* how far the thread's CPU time fell behind the clock */
    uint32_t smis;
    uint32_t switches;
    uint32_t faults;
};

/* Running estimates of what one event of a cause costs, in nanoseconds. */
struct usual_cost {
    double overhead; /* for entry and exit, outside its tracepoints */
    double inside;   /* between its tracepoints */
    uint32_t seen;   /* how many gaps the estimates rest on */
};

/* The state for one CPU. The caller sets the members before `marks`, and appends marks in time order. */
struct attribution {
    struct jitter *jitter;
    bool is_virtual; /* The kernel runs under a hypervisor. */
    /* The three callbacks are optional. This one is needed if `is_virtual` is set and marks have a `tid`. */
    bool (*is_kernel_thread)(int tid);
    /* Returns an upper bound on the CPU time that the task has used since the time `since`. */
    uint64_t (*longest_run)(void *context, int tid, uint64_t since);
    /*
     * Needed with longest_run. Returns the cause for an untraced task that has used about `ns` of CPU time
     * since the time `since`, or 0 if no task fits.
     */
    uint32_t (*successor)(void *context, uint64_t since, uint64_t ns);
    void *context;
    mark_vector marks;
    size_t used;                     /* how many of the marks earlier gaps have consumed */
    VECTOR(struct usual_cost) usual; /* indexed by cause */
};

/*
 * Adds a part to the gap for each cause. Its marks must have been appended, and gaps must come in time order.
 */
void attribute_gap(struct attribution *attribution, struct gap *gap, struct gap_clues clues);
/* Drops the marks that no later gap needs. */
void attribution_trim(struct attribution *attribution);
void attribution_free(struct attribution *attribution);

#define UNNAMED_TASK "another task"
#define LATER_TASKS "tasks after the first (--all-tasks names them)"
#define IDLE_WAKE_UP_NAME "waking an idle CPU"
#define SMI_NAME "system management interrupt"
