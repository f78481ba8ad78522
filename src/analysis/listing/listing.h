/*
 * Merges a decoded Intel PT trace and the recording's own samples into time order, for `script`. The items
 * are divided into jobs. Each item carries the state from which it starts, so that threads can format
 * different jobs at once.
 */
#pragma once

#include "model/event_stream.h"
#include "trace/pt/itrace.h"
#include "trace/pt/stacks.h"

struct listing_state {
    struct pt_sampler sampler;
    uint64_t ratio; /* the last core-to-bus ratio in the queue, which is one CPU's or thread's trace */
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
    struct event_stream stream;
    ordered_records records;
    size_t next_window, next_record, job_size;
};

void listing_init(struct listing *listing, struct pt_trace *trace, const struct itrace_options *options,
                  const struct sample_filter *filter, bool with_side_band);
/* Replaces the items and jobs with the next batch. Returns false at the end. */
bool listing_next(struct listing *listing);
/* Waits for the threads that decode ahead. Call it before anything that they use is read or freed. */
void listing_stop(struct listing *listing);
/* Adds what the decoder has to say about errors and lost trace data. */
void listing_add_notes(struct listing *listing, struct health *health);
void listing_free(struct listing *listing);
