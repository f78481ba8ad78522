/*
 * Turns the kernel's records, from text or from trace.dat, into a call stream. It keeps a stack for each
 * task, repairs it where records are missing, finds the sleeps, and marks the interrupts.
 */
#pragma once

#include "format/context_switch.h"
#include "trace/ftrace/interrupt_marks.h"

/* These must stay in the same order as LINE_ENTER to LINE_EVENT in ftrace_text.h. */
enum kernel_record_kind { RECORD_ENTER, RECORD_EXIT, RECORD_LEAF, RECORD_FUNCTION, RECORD_TRACEPOINT };

/* No kernel traces deeper than this. */
enum { DEEPEST_RECORD = 256 };

struct kernel_record {
    enum kernel_record_kind kind;
    uint32_t thread, name;
    union {
        uint32_t caller;  /* the caller in a record of RECORD_FUNCTION */
        int32_t next_tid; /* for a sched_switch without `fields`: the task that gets the CPU, or NO_TASK */
    };
    int32_t depth; /* -1 if it is not known */
    int16_t cpu;
    uint8_t flags; /* enum ftrace_flag */
    uint64_t time, duration;
    struct bytes text; /* a remark to show with the record */
    struct bytes
        fields; /* a tracepoint's fields as text, from which interrupts and switches are recognised */
};

struct kernel_calls {
    struct marker marker;
    VECTOR(struct task_stack) tasks; /* by thread */
    u32_vector running;              /* at index CPU + 1: the running thread plus one */
    u32_vector active;               /* the threads that have had a record since all stacks were last ended */
    u64_vector counts;               /* how often each tracepoint occurred, by name */
    uint64_t records[RECORD_TRACEPOINT + 1];
    uint32_t gaps;        /* the number of gaps so far: losses, omitted lines and other text */
    uint32_t prose_gap;   /* the number of the latest gap that was other text */
    uint64_t mismatches;  /* records whose depth or name did not fit, although there was no gap */
    uint64_t elisions;    /* places inside the trace where lines were left out */
    uint64_t guesses;     /* closing braces after omitted lines that had neither name nor depth */
    uint32_t cpus_losing; /* how many CPUs are in a loss that the producer has not reported yet */
    uint32_t last_thread;
    bool lacks_depth;
};

void kernel_calls_begin(struct kernel_calls *calls, struct call_source *source,
                        const struct call_consumer *consumer);
void kernel_calls_add(struct kernel_calls *calls, const struct kernel_record *record);
/* Records are missing here. `count` may be 0, for an unknown number. */
void kernel_calls_lost(struct kernel_calls *calls, int cpu, uint64_t count);
/* Somebody left lines out here. */
void kernel_calls_elided(struct kernel_calls *calls);
/* Other text came between two records, so what follows may be another excerpt. */
void kernel_calls_interrupted_by_prose(struct kernel_calls *calls);
/* The only thread without a known task that is asleep with `level` calls open, or -1. */
int64_t kernel_calls_find_sleeper(const struct kernel_calls *calls, uint32_t level);
/* Ends the stream, and fills in the source's account. */
void kernel_calls_end(struct kernel_calls *calls);

static inline bool kernel_calls_stopped(const struct kernel_calls *calls)
{
    return calls->marker.window.stopped;
}
