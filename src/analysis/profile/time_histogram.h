/*
 * How much of each event fell into each step of time, for the timeline of `report`. Unlike time buckets, it
 * knows nothing of stacks or threads, so it is cheap enough to be kept for every report. A zeroed struct
 * counts nothing. It is not thread-safe.
 */
#pragma once

#include "model/filter.h"

/* Equal steps of a round length, so that their bounds are short decimal numbers. */
struct time_axis {
    uint64_t start, step;
    size_t steps;    /* 0 if there is no axis */
    uint64_t length; /* the length of the range for which it was made */
};

struct time_histogram {
    struct time_axis axis;
    VECTOR(uint64_t *) events; /* For each event, the sum of its periods in each step; or NULL. */
    /* The step that the previous sample fell into. The next one usually falls there too. */
    struct {
        uint64_t start, length;
        uint32_t event;
        uint64_t *sum;
    } current;
};

/* An axis with one or two thousand steps. It has none if the range is empty. */
struct time_axis time_axis_over(struct time_range range);
/* The slow path of time_histogram_add. Returns false if the time lies outside the axis. */
bool time_histogram_seek(struct time_histogram *histogram, uint32_t event, uint64_t time);

ALWAYS_INLINE void time_histogram_add(struct time_histogram *histogram, uint32_t event, uint64_t time,
                                      uint64_t period)
{
    if ((time - histogram->current.start < histogram->current.length && event == histogram->current.event) ||
        (histogram->axis.steps && time_histogram_seek(histogram, event, time)))
        *histogram->current.sum += period;
}

/* Adds an event of `part` to an event of `sum`. Both must have the same axis. */
void time_histogram_merge(struct time_histogram *sum, uint32_t event, const struct time_histogram *part,
                          uint32_t event_of_part);
/* The event's sum in each step, or NULL if it has none. */
const uint64_t *time_histogram_of_event(const struct time_histogram *histogram, uint32_t event);
void time_histogram_free(struct time_histogram *histogram);
