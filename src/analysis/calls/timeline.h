/*
 * Lays out calls and interrupts in time, for drawing. If there are more than MOST_SPANS, the shortest are
 * dropped. In a trace without durations, the latest are dropped instead. The slowest of each name is always
 * kept.
 */
#pragma once

#include "analysis/calls/walk.h"

/* An estimate of how many boxes a page can hold and still respond quickly. */
enum { MOST_SPANS = 150000 };

struct call_span {
    /*
     * Where it is drawn, in nanoseconds. The box is widened or moved where it would overlap its neighbours.
     */
    uint64_t start, width;
    uint64_t time;              /* when it really began, or NO_TIME */
    uint64_t duration;          /* It exceeds the width if the call began before the trace. */
    uint64_t interrupts, sleep; /* how much of the duration these took */
    uint64_t serial;            /* This and the members below are as in struct call. */
    uint32_t name, thread;
    int16_t cpu;
    uint8_t interrupt, context;
    uint16_t row; /* its depth of nesting */
    bool is_measured;
    /* It is the one that --slowest lists first for its name or, if none was measured, the first to begin. */
    bool is_slowest;
};

struct call_timeline {
    VECTOR(struct call_span) spans; /* sorted by start */
    /*
     * The earliest timestamp, or NO_TIME if there is none. Without timestamps, each thread's calls are put
     * end to end, and a call without a duration has a width of 1.
     */
    uint64_t origin;
    uint64_t shortest; /* Spans shorter than this were dropped. */
    bool lacks_latest; /* The spans after the first MOST_SPANS were dropped. */
};

/*
 * Reads the source once, and lays out the selected calls. The source must have been walked before, so that it
 * is known whether it has durations. The caller frees `spans`.
 */
void call_timeline_make(struct call_timeline *timeline, struct call_source *source,
                        const struct call_selection *selection);
