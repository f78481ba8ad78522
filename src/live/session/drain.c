/* The part of a session that reads its rings, and puts the side-band records in order. */
#include "live/session/session.h"

#include "base/sort.h"

/*
 * The longest side-band record is an MMAP2 with a path of PATH_MAX bytes. If a ring has less room than this,
 * one may have been dropped.
 */
enum { LONGEST_SIDE_BAND = 4352 };

/* Exits are reported during pauses too, and are then dropped. */
static void deliver_exit_times(struct session *session)
{
    for (struct exit_time exit; exit_times_next(&session->exit_times, &session->target, &exit);) {
        uint64_t time = thread_times_unreported(&session->thread_times, exit.thread.tid, exit.cpu_time);
        struct side_band record = {.event = session->set.events.list.items[0],
                                   .type = PERF_RECORD_READ,
                                   .pid = exit.thread.pid,
                                   .tid = exit.thread.tid,
                                   .time = exit.time,
                                   .counters = {.enabled = time, .running = time}};
        if (time && (!session->paused || session->has_ended))
            session_deliver(session, (struct bytes){0}, &record);
    }
}

/* Moves each side-band ring's records to `held`, and returns the newest time among them. */
static uint64_t sweep_side_band(struct session *session)
{
    uint64_t newest = 0;
    for (size_t i = 0; i < session->rings.cpu_count; i++) {
        struct ring *ring = &session->rings.rings[RING_SIDE_BAND][i];
        uint64_t head = ring_head(ring);
        bool was_full = head - ring->tail + LONGEST_SIDE_BAND > ring->size;
        for (struct bytes bytes; ring_next(ring, head, &bytes);) {
            struct record record = record_at(bytes.data, false);
            struct side_band parsed;
            if (!side_band_parse(&session->set.events, &record, &parsed))
                continue;
            if (record.type == PERF_RECORD_LOST)
                session->lost_side_band += parsed.lost;
            output_bytes(timed_records_room(&session->held, parsed.time), bytes.data, bytes.size);
            newest = MAX(newest, session->side_times[i] = parsed.time);
        }
        ring_commit(ring);
        if (was_full)
            session->overflowed_at = MIN(session->overflowed_at ?: UINT64_MAX, session->side_times[i] + 1);
    }
    return newest;
}

/* Delivers the held side-band records up to the time `horizon`, in time order. */
static void apply_held(struct session *session, uint64_t horizon)
{
    struct timed_records *held = &session->held;
    vector_sort_by_key(&held->order, time);
    size_t ready = vector_count_up_to(&held->order, time, horizon);
    for (size_t i = 0; i < ready; i++) {
        struct record record = timed_records_at(held, i);
        struct side_band parsed;
        side_band_parse(&session->set.events, &record, &parsed);
        if (record.type == PERF_RECORD_MMAP2)
            session_emit(session, &parsed);
        else
            session_deliver(session, (struct bytes){.data = record.start, .size = record.size}, &parsed);
        session->newest_time = MAX(session->newest_time, held->order.items[i].time);
    }
    vector_splice(&held->order, 0, ready, 0);
    timed_records_compact(held);
}

/* Applies the side-band records that have arrived, and returns the time up to which they are complete. */
static uint64_t follow_side_band(struct session *session)
{
    time_meter_poll(&session->meter);
    /* What the first sweep found may depend on records in rings that it had already passed. */
    uint64_t horizon = sweep_side_band(session);
    vector_each(held, &session->held.order)
        horizon = MAX(horizon, held->time);
    if (horizon)
        sweep_side_band(session);
    apply_held(session, session->overflowed_at ? UINT64_MAX : horizon);
    deliver_exit_times(session);
    if (session->overflowed_at)
        session_resynchronise(session);
    return horizon;
}

static void drain(struct session *session, bool reads_all_jit_files)
{
    struct sample_feed *feed = &session->feed;
    struct origin *origin = &session->machine->origin;
    enum feed_urgency urgency = reads_all_jit_files ? FEED_EVERYTHING : FEED_USUAL;
    if (session->has_ended)
        urgency = FEED_FINAL;
    uint64_t heads[feed->ring_count + 1];
    sample_feed_begin(feed, urgency, heads);
    wait_source_take(session->waits);
    uint64_t horizon = follow_side_band(session);
    bool reads_to_end = reads_all_jit_files || session->consumer.names_at_once;
    while (jit_watch_read(&session->jits, origin, reads_all_jit_files)) {
        /* `horizon` is not advanced, since a later sample may be in code that was listed after this read. */
        follow_side_band(session);
        if (!jit_watch_assign(&session->jits, origin) || !reads_to_end)
            break;
    }
    samples_deliver(session, heads, horizon);
    sample_feed_end(feed, urgency);
    wait_source_deliver(session->waits);
}

void session_drain(struct session *session)
{
    drain(session, false);
}

void session_drain_with_jit_files(struct session *session)
{
    drain(session, true);
}

/* Notes the time from which an overwriting ring that has wrapped around is complete. */
static void note_oldest_sample(struct session *session, struct bytes records)
{
    struct cursor cursor = cursor_over(records, false);
    uint64_t oldest = 0;
    for (struct record record; record_next(&cursor, &record);) {
        const struct event *event =
            record.type == PERF_RECORD_SAMPLE ? events_of_sample(&session->set.events, &record) : NULL;
        oldest = event ? sample_peek_time(event, &record, false) : oldest;
    }
    session->overwritten_until = MAX(session->overwritten_until, oldest);
}

uint64_t session_read_backward(struct session *session, bool only_unread,
                               void (*take)(void *context, const struct record *record,
                                            const struct sample *sample),
                               void *context)
{
    struct ring *rings = session->rings.rings[RING_BACKWARD];
    AUTO_OUTPUT struct output records = {0};
    uint64_t overwritten = 0, count = 0;
    /* One event's interrupt can come while another is writing, so each may have a record in flight. */
    size_t in_flight = 0;
    vector_each(spec, &session->options->events)
        if (rings && spec->attr.write_backward && !session->paused)
            in_flight += ring_bytes_in_flight(&spec->attr, rings->size);
    for (size_t i = 0; rings && i < session->rings.cpu_count; i++) {
        size_t start = records.size;
        uint64_t missing = ring_copy_newest(&rings[i], only_unread, in_flight, &records);
        overwritten += missing;
        if (missing && !only_unread)
            note_oldest_sample(session, (struct bytes){.data = (const uint8_t *)records.data + start,
                                                       .size = records.size - start});
    }
    session_drain(session);
    struct cursor cursor = cursor_over(output_contents(&records), false);
    for (struct record record; record_next(&cursor, &record); count++) {
        struct side_band parsed;
        const struct sample *sample = samples_parse_one(session, &record);
        if (sample)
            take(context, &record, sample);
        else if (only_unread && side_band_parse(&session->set.events, &record, &parsed))
            record_tally_add(&session->tally, &session->set.events, &parsed);
        else if (record.type != PERF_RECORD_SAMPLE)
            take(context, &record, NULL);
    }
    return records.size ? overwritten * count / records.size : 0;
}
