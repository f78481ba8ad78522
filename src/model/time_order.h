/*
 * A recording's records in time order, without sorting the whole file: time is cut into windows, and each
 * window gathers its records from the runs that reach into it. Threads may gather different windows.
 */
#pragma once

#include "model/recording.h"

struct ordered_record {
    uint64_t order_time, position;
    const uint8_t *start;
};
typedef VECTOR(struct ordered_record) ordered_records;

struct ordered_run {
    uint64_t first, last;
    const struct record_run *run;
};

struct window {
    size_t first_run, end_run, oldest_run;
};

struct time_order {
    const struct recording *recording;
    bool with_side_band;
    VECTOR(struct ordered_run) runs; /* by first order time */
    VECTOR(struct window) windows;
};

void time_order_init(struct time_order *order, const struct recording *recording, bool with_side_band);
void time_order_free(struct time_order *order);
/* Replaces `records` by those of one window. */
void time_order_gather(const struct time_order *order, size_t window, ordered_records *records);
/* Gives back the memory of runs that no later window reads. */
void time_order_release(const struct time_order *order, size_t window);
