/*
 * The totals of a call stream: for each function, and for each source of interrupts with the functions that
 * it interrupted.
 */
#pragma once

#include "analysis/calls/latencies.h"
#include "analysis/calls/walk.h"
#include "model/health/health.h"

/* The totals of one function or one source of interrupts. */
struct call_totals {
    uint64_t count;               /* the calls that are measured, or whose start is in the trace */
    struct call_times times;      /* summed over the measured calls: see call_is_measured */
    struct latencies latencies;   /* Interrupts are subtracted if the selection leaves them out. */
    uint64_t incomplete;          /* the unmeasured calls that lack their start or their end */
    uint64_t unmeasured_at_least; /* the net time that the trace shows inside the unmeasured calls */
    uint32_t name;
};

/* A function and thread that one source interrupted, with how often and for how long. */
struct victim {
    uint32_t thread;
    uint32_t function; /* NO_NAME outside any traced call */
    uint64_t count;
    uint64_t time; /* the time of the measured interrupts; 0 if there was none */
};

struct interrupt_source {
    struct call_totals totals;
    enum interrupt_kind kind;
    VECTOR(struct victim) victims; /* most time first */
};

struct call_summary {
    const struct call_source *source;
    VECTOR(struct call_totals) functions;    /* most total time first */
    VECTOR(struct interrupt_source) sources; /* most net time first */
    uint64_t calls, incomplete_calls;
    uint64_t measured_without_entry; /* the calls that are known only from their exit */
    uint64_t interrupts[INTERRUPT_KINDS];
    uint64_t partial_interrupts; /* those whose start is not in the trace */
    bool is_timed;               /* At least one call has a duration. */
};

/* Reads the source once, and totals the selected calls and interrupts. */
void call_summary_make(struct call_summary *summary, struct call_source *source,
                       const struct call_selection *selection);
void call_summary_free(struct call_summary *summary);

/*
 * Describes the losses and damage met when the source was last read. Its `samples` counts the input's
 * records. The caller frees it.
 */
struct health calls_health(const struct call_source *source);
