#include "live/flight.h"

#include "live/replay.h"

enum { BLOCK_SIZE = 16 << 10 };

struct output *flight_room(struct flight *flight, uint64_t time)
{
    if (!flight->blocks.count || vector_last(&flight->blocks)->records.size >= BLOCK_SIZE)
        output_grow(&vector_push(&flight->blocks, (struct flight_block){0})->records,
                    BLOCK_SIZE + BLOCK_SIZE / 4);
    struct flight_block *block = vector_last(&flight->blocks);
    block->newest_time = MAX(block->newest_time, time);
    return &block->records;
}

void flight_trim(struct flight *flight, uint64_t time, size_t most_bytes)
{
    size_t dropped = 0, most_blocks = MAX(most_bytes / BLOCK_SIZE, 1) + 1;
    while (dropped < flight->blocks.count &&
           (flight->blocks.items[dropped].newest_time < time || flight->blocks.count - dropped > most_blocks))
        output_free(&flight->blocks.items[dropped++].records);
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
        vector_push(&snapshot->tasks, (struct task_id){sample.pid, sample.tid});
}

static void gather(struct snapshot *snapshot, const struct flight *flight, struct session *session)
{
    session_read_backward(session, false, add_record, snapshot);
    vector_each(block, &flight->blocks) {
        struct cursor cursor = cursor_over(output_contents(&block->records), false);
        for (struct record record; record_next(&cursor, &record);)
            add_record(snapshot, &record, NULL);
    }
    vector_sort_by_key(&snapshot->records.order);
}

uint64_t flight_write(const struct flight *flight, struct session *session, struct resolver *resolver,
                      struct recording_file *file, bool replays)
{
    struct snapshot snapshot = {&file->events, flight->kept_since};
    struct output *out = &file->writer.records;
    gather(&snapshot, flight, session);
    size_t count = snapshot.records.order.count;
    const struct timed_record *order = snapshot.records.order.items;
    if (replays)
        machine_replay(session->machine, &snapshot.tasks, count ? order[0].time : 0,
                       file->events.list.items[0], out);
    for (size_t i = 0; i < count; i++) {
        struct record record = timed_records_at(&snapshot.records, i);
        output_bytes(out, record.start, record.size);
        if (record.type == PERF_RECORD_SAMPLE)
            recording_file_note_sample(file, resolver, out->size - record.size);
    }
    uint64_t end = count ? order[count - 1].time + 1 : flight->kept_since;
    timed_records_free(&snapshot.records);
    vector_free(&snapshot.tasks);
    map_free(&snapshot.seen_tasks);
    return end;
}
