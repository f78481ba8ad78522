/*
 * Turns the kernel's records, whichever format they came in, into a call stream: keeps a stack for each task,
 * repairs it where records are missing, finds the sleeps, and has the interrupts marked.
 */
#pragma once

#include "format/context_switch.h"
#include "trace/ftrace/interrupt_marks.h"

/* In the order of their kinds of line. */
enum kernel_record_kind { RECORD_ENTER, RECORD_EXIT, RECORD_LEAF, RECORD_FUNCTION, RECORD_TRACEPOINT };

/* No kernel traces deeper than this. */
enum { DEEPEST_RECORD = 256 };

struct kernel_record {
    enum kernel_record_kind kind;
    uint32_t thread, name;
    union {
        uint32_t caller;  /* of RECORD_FUNCTION */
        int32_t next_tid; /* of sched_switch, if it has no `fields`: the task that gets the CPU, or NO_TASK */
    };
    int32_t depth; /* -1 if it is not known */
    int16_t cpu;
    uint8_t flags; /* enum ftrace_flag */
    uint64_t time, duration;
    struct bytes text, fields; /* to show; and those of a tracepoint, to learn from */
};

struct kernel_calls {
    struct marker marker;
    VECTOR(struct task_lane) lanes; /* by thread */
    u32_vector running;             /* by CPU + 1: the thread + 1 */
    u32_vector active;              /* the threads that have had a record since all were last cut */
    u64_vector counts;              /* of tracepoints, by name */
    uint64_t records[RECORD_TRACEPOINT + 1];
    uint32_t gaps, prose_gap; /* how many so far, and which was the latest prose */
    uint64_t misfits;         /* records whose depth or name did not fit, with no gap to blame */
    uint64_t guesses;         /* braces matched across an elision with nothing to go by */
    uint32_t cpus_losing;     /* set by a producer that knows of a loss before it ends */
    uint32_t last_thread;
    bool lacks_depth;
};

void kernel_calls_begin(struct kernel_calls *calls, struct call_source *source,
                        const struct call_consumer *consumer);
void kernel_calls_add(struct kernel_calls *calls, const struct kernel_record *record);
/* Records are missing here. `count` may be 0, for an unknown number. */
void kernel_calls_lost(struct kernel_calls *calls, int cpu, uint64_t count);
void kernel_calls_elided(struct kernel_calls *calls);
/* Something that is no trace came in between: what follows may be another excerpt. */
void kernel_calls_interrupted_by_prose(struct kernel_calls *calls);
/* The only thread without a known task that is asleep with `level` calls open, or -1. */
int64_t kernel_calls_find_sleeper(const struct kernel_calls *calls, uint32_t level);
/* Ends the stream, and fills in the source's account. */
void kernel_calls_end(struct kernel_calls *calls);

static inline bool kernel_calls_stopped(const struct kernel_calls *calls)
{
    return calls->marker.window.stopped;
}
