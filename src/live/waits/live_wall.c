#include "live/waits/live_wall.h"

#include "analysis/waits/wall_recording.h"
#include "base/clock.h"
#include "live/record/recording_file.h"

bool live_wall_open(struct live_wall *live, struct session *session, const struct profile_options *options,
                    struct error *error)
{
    live->session = session;
    events_prepare_for_file(session, &live->events);
    live->wall = wall_new(
        &(struct wall_setup){.machine = session->machine, .events = &live->events, .options = options});
    vector_each(event, &live->events.list)
        if (!wall_replaces(live->wall, *event))
            return FAIL_USAGE(error, "top --wall shows only time, so it cannot also sample %s",
                              (*event)->name);
    return true;
}

void live_wall_add_side_band(struct live_wall *live, struct bytes record, const struct side_band *parsed)
{
    if (parsed->type == PERF_RECORD_FORK || parsed->type == PERF_RECORD_COMM ||
        parsed->type == PERF_RECORD_EXIT)
        output_bytes(timed_records_room(&live->held, parsed->time), record.data, record.size);
}

void live_wall_add_sample(struct live_wall *live, const struct record *record, const struct sample *sample)
{
    sample_prepare_for_file(live->session, wall_collector(live->wall)->resolver, record, sample,
                            timed_records_room(&live->held, sample->time));
}

static void pass_on(struct live_wall *live, uint64_t until)
{
    struct timed_records *held = &live->held;
    vector_sort_by_key(&held->order, time);
    size_t ready = vector_count_up_to(&held->order, time, until);
    struct typed_record typed = {0};
    for (size_t i = 0; i < ready; i++) {
        typed_record_decode(&live->events, timed_records_at(held, i), &typed);
        wall_add(live->wall, &typed);
    }
    vector_splice(&held->order, 0, ready, 0);
    timed_records_compact(held);
}

void live_wall_add_switches(struct live_wall *live, struct bytes records)
{
    struct cursor cursor = cursor_over(records, false);
    struct typed_record typed = {0};
    for (struct record record; record_next(&cursor, &record);) {
        typed_record_decode(&live->events, record, &typed);
        uint64_t time = typed.kind == KIND_SAMPLE ? typed.sample.time : typed.side_band.time;
        output_bytes(timed_records_room(&live->held, time), record.start, record.size);
    }
    /* This drain began after the last one ended, so it has brought all records up to then. */
    pass_on(live, live->last_drain);
    live->last_drain = clock_read(live->session->options->clock);
}

uint64_t live_wall_catch_up(struct live_wall *live)
{
    uint64_t now = live->last_drain = clock_read(live->session->options->clock);
    session_drain(live->session);
    return now;
}

void live_wall_close(struct live_wall *live)
{
    wall_free(live->wall);
    events_free(&live->events);
    timed_records_free(&live->held);
}
