/*
 * Lays out calls and interrupts in time, for drawing. If there are more than MOST_SPANS, the shortest are
 * dropped.
 */
#pragma once

#include "analysis/calls/walk.h"

/* An estimate of how many boxes a page can hold and still respond quickly. */
enum { MOST_SPANS = 150000 };

struct call_span {
    uint64_t start, width;      /* in nanoseconds; `start` counts from the timeline's origin */
    uint64_t duration;          /* It exceeds the width if the call began before the trace. */
    uint64_t interrupts, sleep; /* how much of the duration these took */
    uint32_t name, thread;
    uint16_t row;               /* its depth of nesting */
    uint8_t interrupt, context; /* as in struct call */
    bool is_measured;
};

struct call_timeline {
    VECTOR(struct call_span) spans; /* sorted by start */
    /* NO_TIME if there are no timestamps. Each thread's calls are then put end to end. */
    uint64_t origin;
    uint64_t shortest; /* Spans shorter than this were dropped. */
};

/* Reads the source once, and lays out the selected calls. The caller frees `spans`. */
void call_timeline_make(struct call_timeline *timeline, struct call_source *source,
                        const struct call_selection *selection);
