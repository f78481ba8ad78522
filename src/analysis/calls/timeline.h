/* Calls and interrupts laid out in time, for drawing. Beyond MOST_SPANS, the shortest are dropped. */
#pragma once

#include "analysis/calls/walk.h"

enum { MOST_SPANS = 150000 };

struct call_span {
    uint64_t start, width; /* from the timeline's origin */
    uint64_t interrupts, sleep;
    uint32_t name, thread;
    uint16_t row;
    uint8_t interrupt, context; /* as in struct call */
    bool is_measured;
};

struct call_timeline {
    VECTOR(struct call_span) spans; /* by start */
    uint64_t origin;   /* NO_TIME without timestamps: each thread's calls are then put end to end */
    uint64_t shortest; /* what is narrower was dropped */
};

void call_timeline_make(struct call_timeline *timeline, struct call_source *source,
                        const struct call_selection *selection);
