/*
 * Yields a recording's records as typed samples, context switches and side-band records, in time order or in
 * file order. The layers above read records only through this, or through recording_visit_samples.
 *
 * Time order needs no sort of the whole file. Time is divided into windows, and each window gathers its
 * records from the runs that overlap it. Threads may gather different windows at once. "Time" here is always
 * the order time of recording_order_time.
 */
#pragma once

#include "format/plain_samples.h"
#include "format/typed_record.h"
#include "model/recording.h"

/* A record that has its place in the order, and has not been decoded yet. */
struct ordered_record {
    uint64_t order_time;
    uint64_t position; /* in the file's data */
    const uint8_t *start;
};
typedef VECTOR(struct ordered_record) ordered_records;

/* A run, with the times of its earliest and latest records. */
struct ordered_run {
    uint64_t first, last;
    const struct record_run *run;
};

/* The members are indices into the stream's `runs`. */
struct window {
    size_t first_run, end_run; /* the runs that begin in this window */
    size_t oldest_run;         /* the first run that reaches into it from an earlier one, or `first_run` */
};

struct event_stream {
    const struct recording *recording;
    bool with_side_band;             /* If not, the stream has only the samples. */
    VECTOR(struct ordered_run) runs; /* in the order of their first times */
    VECTOR(struct window) windows;
};

void event_stream_init(struct event_stream *stream, const struct recording *recording, bool with_side_band);
void event_stream_free(struct event_stream *stream);
/* Replaces `records` with those of one window, in time order. */
void event_stream_gather(const struct event_stream *stream, size_t window, ordered_records *records);
/* Gives back the memory of the runs that no later window reads. */
void event_stream_release(const struct event_stream *stream, size_t window);

ALWAYS_INLINE void event_stream_decode(const struct recording *recording,
                                       const struct ordered_record *ordered, struct typed_record *typed)
{
    const struct events *events = &recording->file.events;
    typed_record_decode(events, record_at(ordered->start, events->swapped), typed);
}

/* Reads the records of one run in file order. */
struct run_reader {
    const struct events *events;
    const struct record_run *run;
    struct cursor rest;
    struct record raw; /* the record that was read last */
};

ALWAYS_INLINE struct run_reader run_reader_for(const struct recording *recording,
                                               const struct record_run *run)
{
    return (struct run_reader){
        .events = &recording->file.events, .run = run, .rest = recording_run_cursor(recording, run)};
}

/* False at the end of the run. */
ALWAYS_INLINE bool run_reader_next(struct run_reader *reader, struct typed_record *typed)
{
    if (!record_next(&reader->rest, &reader->raw))
        return false;
    typed_record_decode(reader->events, reader->raw, typed);
    return true;
}
