/*
 * Merges a decoded Intel PT trace and the recording's own samples into time order, for `script`. The items
 * are divided into jobs. Each item carries the state from which it starts, so that threads can format
 * different jobs at once.
 */
#pragma once

#include "model/time_order.h"
#include "trace/pt/itrace.h"
#include "trace/pt/stacks.h"

struct listing_state {
    struct pt_sampler sampler;
    uint64_t ratio; /* the core-to-bus ratio that the queue last reported */
};

struct listing_item {
    struct pt_slice slice; /* `first` is NULL if the item is a record */
    struct listing_state state;
    struct ordered_record record;
};

struct listing {
    VECTOR(struct listing_item) items;
    u64_vector job_ends; /* for each job, the index after its last item */

    struct pt_reader *reader;
    bool has_state;               /* The options need `states` to be kept up to date. */
    struct listing_state *states; /* by queue */
    struct time_order order;
    ordered_records records;
    size_t next_window, next_record, job_size;
};

void listing_init(struct listing *listing, struct pt_trace *trace, const struct itrace_options *options,
                  const struct sample_filter *filter, bool with_side_band);
/* Replaces the items and jobs with the next batch. Returns false at the end. */
bool listing_next(struct listing *listing);
void listing_free(struct listing *listing);
