/* What a call stream adds up to: by function, and by source of interrupts with whom each hit. */
#pragma once

#include "analysis/calls/latencies.h"
#include "analysis/calls/walk.h"
#include "model/health/health.h"

/* `count` is of those whose start is in the trace; the times are of those that are measured. */
struct call_totals {
    uint64_t count;
    struct call_times times;
    struct latencies latencies; /* gross, or net if the selection has no interrupts */
    uint64_t incomplete;        /* those that lack their start or end */
    uint32_t name;
};

struct victim {
    uint32_t thread, function; /* the latter is NO_NAME outside any traced call */
    uint64_t count, time;
};

struct interrupt_source {
    struct call_totals totals;
    enum interrupt_kind kind;
    VECTOR(struct victim) victims; /* hardest hit first */
};

struct call_summary {
    const struct call_source *source;
    VECTOR(struct call_totals) functions;    /* most total time first */
    VECTOR(struct interrupt_source) sources; /* most net time first */
    uint64_t calls, incomplete_calls;
    uint64_t interrupts[INTERRUPT_KINDS], partial_interrupts;
    bool is_timed;
};

void call_summary_make(struct call_summary *summary, struct call_source *source,
                       const struct call_selection *selection);
void call_summary_free(struct call_summary *summary);

/* The account of the source's latest run, to be freed. Its `samples` are the input's records. */
struct health calls_health(const struct call_source *source);
