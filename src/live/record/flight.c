#include "live/record/flight.h"

#include "live/record/replay.h"

/* History is dropped in blocks of this many bytes. The size was chosen by judgement, not measured. */
enum { BLOCK_SIZE = 16 << 10 };
/*
 * A snapshot should begin at a time when the kernel's CPU time totals were read, and may drop up to an eighth
 * of its length to do so. The value was chosen by judgement, not measured.
 */
enum { PARTS_OF_SNAPSHOT = 8 };

struct output *flight_room(struct flight *flight, uint64_t time)
{
    if (!flight->blocks.count || vector_last(&flight->blocks)->records.size >= BLOCK_SIZE)
        output_grow(&vector_push(&flight->blocks, (struct flight_block){0})->records,
                    BLOCK_SIZE + BLOCK_SIZE / 4);
    struct flight_block *block = vector_last(&flight->blocks);
    block->newest_time = MAX(block->newest_time, time);
    return &block->records;
}

void flight_merge(struct flight *flight, struct flight *part)
{
    vector_append(&flight->blocks, part->blocks.items, part->blocks.count);
    flight->holds_samples |= part->holds_samples;
    part->blocks.count = 0;
}

void flight_trim(struct flight *flight, uint64_t time, size_t most_bytes)
{
    size_t dropped = 0, most_blocks = MAX(most_bytes / BLOCK_SIZE, 1) + 1;
    while (dropped < flight->blocks.count && (flight->blocks.items[dropped].newest_time < time ||
                                              flight->blocks.count - dropped > most_blocks)) {
        struct flight_block *block = &flight->blocks.items[dropped++];
        if (flight->holds_samples)
            flight->kept_since = MAX(flight->kept_since, block->newest_time + 1);
        output_free(&block->records);
    }
    vector_splice(&flight->blocks, 0, dropped, 0);
}

void flight_free(struct flight *flight)
{
    flight_trim(flight, UINT64_MAX, 0);
    vector_free(&flight->blocks);
}

struct snapshot {
    const struct events *events;
    uint64_t since;
    struct timed_records records;
    task_list tasks;
    struct map seen_tasks;
};

static void add_record(void *context, const struct record *record, const struct sample *unused)
{
    struct snapshot *snapshot = context;
    struct sample sample = {0};
    struct side_band other;
    if (record->type != PERF_RECORD_SAMPLE && side_band_parse(snapshot->events, record, &other))
        sample = (struct sample){.time = other.time, .pid = other.pid, .tid = other.tid};
    else if (!sample_parse(snapshot->events, record, &sample))
        return;
    if (sample.time < snapshot->since)
        return;
    output_bytes(timed_records_room(&snapshot->records, sample.time), record->start, record->size);
    if (!map_put(&snapshot->seen_tasks, (uint32_t)sample.pid, (uint32_t)sample.tid)->value++)
        vector_push(&snapshot->tasks, (struct task_id){.pid = sample.pid, .tid = sample.tid});
}

static void gather(struct snapshot *snapshot, const struct flight *flight, struct session *session)
{
    session_read_backward(session, false, add_record, snapshot);
    vector_each(block, &flight->blocks) {
        struct cursor cursor = cursor_over(output_contents(&block->records), false);
        for (struct record record; record_next(&cursor, &record);)
            add_record(snapshot, &record, NULL);
    }
    vector_sort_by_key(&snapshot->records.order, time);
}

/*
 * Returns the time from which the samples of all CPUs are still held. Older samples remain for only some
 * CPUs, and would give those too much weight.
 */
static uint64_t choose_start(const struct flight *flight, const struct session *session)
{
    uint64_t start = MAX(flight->kept_since, session->overwritten_until);
    if (start <= MAX(flight->written_until, session->meter.readings.items[0].time))
        return 0;
    uint64_t reading = time_meter_next_reading(&session->meter, start);
    uint64_t length = subtract_saturating(vector_last(&session->meter.readings)->time, start);
    return reading >= start && reading - start <= length / PARTS_OF_SNAPSHOT ? reading : start;
}

struct time_range flight_write(const struct flight *flight, struct session *session,
                               struct resolver *resolver, struct recording_file *file, bool replays)
{
    struct snapshot snapshot = {.events = &file->events,
                                .since = MAX(flight->kept_since, flight->written_until)};
    gather(&snapshot, flight, session);
    uint64_t start = choose_start(flight, session);
    /*
     * Events such as tracepoints do not sample time, so none of their records is dropped to make the CPUs
     * comparable.
     */
    if (start && sampling_overwrites_time(session->options))
        vector_splice(&snapshot.records.order, 0,
                      vector_count_up_to(&snapshot.records.order, time, start - 1), 0);
    size_t count = snapshot.records.order.count;
    const struct timed_record *order = snapshot.records.order.items;
    if (replays)
        machine_replay(session->machine, &snapshot.tasks, count ? order[0].time : 0,
                       file->events.list.items[0], &file->writer.records);
    for (size_t i = 0; i < count; i++) {
        struct record record = timed_records_at(&snapshot.records, i);
        recording_file_add_prepared(file, resolver, &record);
    }
    uint64_t end = count ? order[count - 1].time : subtract_saturating(snapshot.since, 1);
    timed_records_free(&snapshot.records);
    vector_free(&snapshot.tasks);
    map_free(&snapshot.seen_tasks);
    return (struct time_range){.first = start, .last = end};
}
