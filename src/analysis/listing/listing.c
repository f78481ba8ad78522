#include "analysis/listing/listing.h"

/*
 * The size of a job in trace events, and how many of those a record counts as. These values were chosen by
 * judgement, not measured.
 */
enum { JOB_EVENTS = 4096, RECORD_COST = 8 };

static enum pt_detail detail_for(const struct itrace_options *options)
{
    if (options->instructions)
        return DETAIL_BLOCKS;
    return options->branches && !options->calls && !options->returns ? DETAIL_BRANCHES : DETAIL_CALLS;
}

void listing_init(struct listing *listing, struct pt_trace *trace, const struct itrace_options *options,
                  const struct sample_filter *filter, bool with_side_band)
{
    enum pt_detail detail = detail_for(options);
    *listing =
        (struct listing){.reader = pt_reader_new(
                             trace, (struct pt_reading){.detail = detail, .by_time = true, .filter = filter}),
                         .has_state = options->instructions || options->frequencies,
                         .states = memory_new(trace->queues.count + 1, sizeof *listing->states)};
    for (size_t i = 0; i < trace->queues.count; i++)
        listing->states[i].sampler = pt_sampler_for(options, trace);
    event_stream_init(&listing->stream, trace->recording, with_side_band);
}

void listing_stop(struct listing *listing)
{
    pt_reader_wait(listing->reader);
}

void listing_add_notes(struct listing *listing, struct health *health)
{
    pt_reader_add_notes(listing->reader, health);
}

void listing_free(struct listing *listing)
{
    pt_reader_free(listing->reader);
    event_stream_free(&listing->stream);
    vector_free(&listing->items);
    vector_free(&listing->job_ends);
    vector_free(&listing->records);
    free(listing->states);
}

static void add_item(struct listing *listing, const struct listing_item *item, size_t size)
{
    vector_push(&listing->items, *item);
    if (!listing->job_ends.count || listing->job_size >= JOB_EVENTS) {
        vector_push(&listing->job_ends, 0);
        listing->job_size = 0;
    }
    listing->job_size += size;
    *vector_last(&listing->job_ends) = listing->items.count;
}

/* The next record to list, or NULL. */
static const struct ordered_record *upcoming_record(struct listing *listing)
{
    while (listing->next_record == listing->records.count) {
        if (listing->next_window == listing->stream.windows.count)
            return NULL;
        event_stream_gather(&listing->stream, listing->next_window++, &listing->records);
        listing->next_record = 0;
    }
    return &listing->records.items[listing->next_record];
}

static void add_record(struct listing *listing)
{
    add_item(listing, &(struct listing_item){.record = listing->records.items[listing->next_record++]},
             RECORD_COST);
}

/* Adds the records up to `time`, and returns the time of the next. Those without a time all come first. */
static uint64_t add_records_until(struct listing *listing, uint64_t time)
{
    const struct ordered_record *record;
    while ((record = upcoming_record(listing)) &&
           (record->order_time <= time || listing->stream.recording->ordered_by_position))
        add_record(listing);
    return record ? record->order_time : UINT64_MAX;
}

static void add_slice(struct listing *listing, struct pt_slice slice)
{
    struct listing_state *state = &listing->states[slice.queue];
    for (const struct pt_event *end = slice.end; slice.first < end; slice.first = slice.end) {
        uint64_t limit = add_records_until(listing, slice.first->time);
        slice.end = slice.first + MIN(end - slice.first, JOB_EVENTS);
        while (slice.end > slice.first + 1 && slice.end[-1].time >= limit)
            slice.end--;
        add_item(listing, &(struct listing_item){.slice = slice, .state = *state},
                 (size_t)(slice.end - slice.first));
        for (const struct pt_event *event = slice.first; listing->has_state && event < slice.end; event++) {
            pt_sampler_take(&state->sampler, event);
            state->ratio = event->kind == PT_FREQUENCY ? event->to : state->ratio;
        }
    }
}

bool listing_next(struct listing *listing)
{
    listing->items.count = listing->job_ends.count = 0;
    const pt_slices *slices = pt_reader_next(listing->reader);
    for (size_t i = 0; slices && i < slices->count; i++)
        add_slice(listing, slices->items[i]);
    while (!slices && listing->items.count < JOB_EVENTS * MOST_WORKERS && upcoming_record(listing))
        add_record(listing);
    return listing->items.count;
}
