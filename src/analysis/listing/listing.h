/*
 * A trace and the recording's own samples in one time order, cut into jobs. Each item carries the state that
 * it starts from, so threads can turn different jobs into text.
 */
#pragma once

#include "model/time_order.h"
#include "trace/pt/itrace.h"
#include "trace/pt/stacks.h"

struct listing_state {
    struct pt_sampler sampler;
    uint64_t ratio; /* the last that the queue reported */
};

struct listing_item {
    struct pt_slice slice; /* `first` is NULL if the item is a record */
    struct listing_state state;
    struct ordered_record record;
};

struct listing {
    VECTOR(struct listing_item) items;
    u64_vector job_ends; /* in `items` */

    struct pt_reader *reader;
    bool has_state;
    struct listing_state *states; /* by queue */
    struct time_order order;
    ordered_records records;
    size_t next_window, next_record, job_size;
};

void listing_init(struct listing *listing, struct pt_trace *trace, const struct itrace_options *options,
                  const struct sample_filter *filter, bool with_side_band);
/* Replaces the items and jobs by the next ones; false at the end. */
bool listing_next(struct listing *listing);
void listing_free(struct listing *listing);
