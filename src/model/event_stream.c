#include "model/event_stream.h"

#include "base/sort.h"

/*
 * A window ends after this many samples or bytes, or sooner if there would be too few windows to keep the
 * threads busy. These values were chosen by judgement, not measured.
 */
enum { WINDOW_SAMPLES = 8192, WINDOW_BYTES = 4 << 20, WINDOWS_PER_WORKER = 8 };
/* One job finds the times of this many runs. It affects only speed. */
enum { RUNS_PER_JOB = 32 };

/* False if the record is not part of the stream. */
ALWAYS_INLINE bool order_time_of(const struct event_stream *stream, const struct record_run *run,
                                 const struct record *record, uint64_t *order_time)
{
    const struct events *events = &stream->recording->file.events;
    uint64_t time;
    if (LIKELY(record->type == PERF_RECORD_SAMPLE)) {
        const struct event *event = events_of_sample(events, record);
        time = event ? sample_peek_time(event, record, events->swapped) : 0;
    } else if (!stream->with_side_band) {
        return false;
    } else if (!switch_record_peek_time(events, record, &time)) {
        struct side_band parsed;
        if (record->type >= RECORD_ATTR || !side_band_parse(events, record, &parsed))
            return false;
        time = parsed.time;
    }
    *order_time = recording_order_time(stream->recording, time, run_position(run, record));
    return true;
}

static struct ordered_run bound_run(const struct event_stream *stream, const struct record_run *run)
{
    struct ordered_run bounds = {.first = run->first_time, .last = run->last_time, .run = run};
    if (stream->recording->ordered_by_position)
        return (struct ordered_run){.first = run->position,
                                    .last = run->position + (uint64_t)(run->end - run->start) - 1,
                                    .run = run};
    struct cursor cursor = recording_run_cursor(stream->recording, run);
    uint64_t order_time;
    for (struct record record;
         stream->with_side_band && run->has_other_records && record_next(&cursor, &record);) {
        if (record.type != PERF_RECORD_SAMPLE && order_time_of(stream, run, &record, &order_time)) {
            bounds.first = MIN(bounds.first, order_time);
            bounds.last = MAX(bounds.last, order_time);
        }
    }
    if (stream->with_side_band)
        recording_release_batch(stream->recording, (struct run_batch){.first = run, .end = run + 1});
    return bounds;
}

static void bound_runs(void *context, unsigned worker, size_t job)
{
    struct event_stream *stream = context;
    for (size_t i = job * RUNS_PER_JOB; i < MIN((job + 1) * RUNS_PER_JOB, stream->runs.count); i++)
        stream->runs.items[i] = bound_run(stream, &stream->recording->runs.items[i]);
}

/* A window starts at the first order time of its first run, and ends where the next window starts. */
static void divide_into_windows(struct event_stream *stream, size_t most_bytes)
{
    size_t samples = 0, bytes = 0, oldest = 0;
    for (size_t i = 0; i < stream->runs.count; i++) {
        const struct ordered_run *run = &stream->runs.items[i];
        if (!i || ((samples >= WINDOW_SAMPLES || bytes >= most_bytes) && run->first > run[-1].first)) {
            while (stream->runs.items[oldest].last < run->first)
                oldest++;
            vector_push(&stream->windows,
                        (struct window){.first_run = i, .end_run = i, .oldest_run = oldest});
            samples = bytes = 0;
        }
        vector_last(&stream->windows)->end_run++;
        samples += run->run->samples;
        bytes += (size_t)(run->run->end - run->run->start);
    }
}

void event_stream_init(struct event_stream *stream, const struct recording *recording, bool with_side_band)
{
    *stream = (struct event_stream){.recording = recording, .with_side_band = with_side_band};
    vector_extend(&stream->runs, recording->runs.count);
    workers_run((recording->runs.count + RUNS_PER_JOB - 1) / RUNS_PER_JOB, bound_runs, stream);
    size_t total = 0, kept = 0;
    vector_each(bounds, &stream->runs) {
        total += (size_t)(bounds->run->end - bounds->run->start);
        if (bounds->first <= bounds->last)
            stream->runs.items[kept++] = *bounds;
    }
    stream->runs.count = kept;
    vector_sort_by_key(&stream->runs, first);
    divide_into_windows(stream, MIN(WINDOW_BYTES, total / workers_available() / WINDOWS_PER_WORKER));
}

void event_stream_free(struct event_stream *stream)
{
    vector_free(&stream->runs);
    vector_free(&stream->windows);
}

void event_stream_gather(const struct event_stream *stream, size_t index, ordered_records *records)
{
    const struct window *window = &stream->windows.items[index];
    const struct ordered_run *runs = stream->runs.items;
    uint64_t first = runs[window->first_run].first;
    uint64_t last = window->end_run < stream->runs.count ? runs[window->end_run].first - 1 : UINT64_MAX;
    /* Taken in file order, records of equal time keep that order through the stable sort. */
    AUTO_VECTOR VECTOR(struct ordered_run) reaching = {0};
    for (size_t i = window->oldest_run; i < window->end_run; i++)
        if (runs[i].last >= first)
            vector_push(&reaching,
                        (struct ordered_run){.first = runs[i].run->position, .last = 0, .run = runs[i].run});
    vector_sort_by_key(&reaching, first);
    records->count = 0;
    vector_each(source, &reaching) {
        struct cursor cursor = recording_run_cursor(stream->recording, source->run);
        uint64_t order_time;
        for (struct record record; record_next(&cursor, &record); record_prefetch_next(&record))
            if (order_time_of(stream, source->run, &record, &order_time) && order_time >= first &&
                order_time <= last)
                vector_push(records, (struct ordered_record){.order_time = order_time,
                                                             .position = run_position(source->run, &record),
                                                             .start = record.start});
    }
    vector_sort_by_key(records, order_time);
}

void event_stream_release(const struct event_stream *stream, size_t index)
{
    if (!stream->recording->file.large || index + 1 == stream->windows.count)
        return;
    const struct window *window = &stream->windows.items[index];
    const struct ordered_run *runs = stream->runs.items;
    struct run_batch done = {0};
    for (size_t i = window->oldest_run; i < window[1].oldest_run; i++) {
        if (done.first && (runs[i].run != done.end || done.end[-1].end != runs[i].run->start)) {
            recording_release_batch(stream->recording, done);
            done.first = NULL;
        }
        done = (struct run_batch){.first = done.first ?: runs[i].run, .end = runs[i].run + 1};
    }
    if (done.first)
        recording_release_batch(stream->recording, done);
}
