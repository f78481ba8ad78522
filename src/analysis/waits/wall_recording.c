#include "analysis/waits/wall_recording.h"

#include "analysis/waits/wall_ledger.h"
#include "base/text.h"
#include "model/event_stream.h"

/*
 * Each worker reads this many windows before the results are added in order. The value was chosen by
 * judgement, and affects only speed.
 */
enum { WINDOWS_PER_ROUND = 4 };

enum wall_support recording_wall_support(const struct recording *recording)
{
    if (recording->ordered_by_position)
        return WALL_IMPOSSIBLE;
    CLEANUP(schedule_decoder_free) struct schedule_decoder decoder;
    schedule_decoder_init(&decoder, &recording->file.events, recording->tracepoints);
    if (!decoder.has_role[ROLE_OFF_CPU] && !schedule_decoder_sees_switches(&decoder))
        return WALL_IMPOSSIBLE;
    vector_each(event, &recording->file.events.list) {
        enum schedule_role role = schedule_role_of(&decoder, *event);
        bool shows_waits = role == ROLE_TRACED_SWITCH || role == ROLE_SWITCH_SAMPLE || role == ROLE_OFF_CPU;
        if (role == ROLE_WAIT || (shows_waits && perf_file_samples_of(&recording->file, (*event)->index)))
            return WALL_BY_DEFAULT;
    }
    return decoder.has_switch_records ? WALL_ON_REQUEST : WALL_IMPOSSIBLE;
}

struct wall *wall_for_recording(struct recording *recording, const struct profile_options *options)
{
    if (options->branches || (options->event && !text_equal(options->event, WALL_EVENT_NAME)))
        return NULL;
    bool is_asked_for = options->event || options->needs_wall;
    if (recording_wall_support(recording) < (is_asked_for ? WALL_ON_REQUEST : WALL_BY_DEFAULT))
        return NULL;
    struct wall *wall = wall_new(&(struct wall_setup){.machine = recording->machine,
                                                      .events = &recording->file.events,
                                                      .tracepoints = recording->tracepoints,
                                                      .options = options});
    wall->range = (struct time_range){.first = recording->first_time, .last = recording->last_time};
    return wall;
}

bool wall_replaces(const struct wall *wall, const struct event *event)
{
    enum schedule_role role = schedule_role_of(&wall->decoder, event);
    if (role == ROLE_WAIT || role == ROLE_FACT)
        return true;
    /* The samples of an event that reads counters also carry those of other events. */
    if (wall->setup.options->keeps_sources_of_wall || event->attr.sample_type & PERF_SAMPLE_READ)
        return false;
    return role == ROLE_CPU_TIME ? event->profile_index == wall->cpu_event->index : role != ROLE_OTHER;
}

struct read_window {
    struct wall_reader *reader;
    VECTOR(struct wall_record) records;
};

struct reading {
    struct wall *wall;
    struct recording *recording;
    sample_visitor *visit;
    void *context;
    bool *is_replaced; /* by the event's index */
    struct event_stream stream;
    size_t first_window; /* the first window of this round */
    struct read_window *windows;
    ordered_records gathered[MOST_WORKERS];
};

static struct wall_reader *reader_of(struct reading *reading, unsigned worker)
{
    struct wall *wall = reading->wall;
    if (!wall->readers[worker]) {
        wall->readers[worker] = wall_reader_new(recording_new_resolver(reading->recording), &wall->decoder,
                                                wall->cpu_event, wall->setup.options);
    }
    return wall->readers[worker];
}

static void read_window(void *context, unsigned worker, size_t job)
{
    struct reading *reading = context;
    struct read_window window = reading->windows[job];
    window.reader = reader_of(reading, worker);
    window.records.count = 0;
    ordered_records gathered = reading->gathered[worker];
    event_stream_gather(&reading->stream, reading->first_window + job, &gathered);
    vector_reserve(&window.records, gathered.count);
    struct typed_record typed = {0};
    vector_each(ordered, &gathered) {
        event_stream_decode(reading->recording, ordered, &typed);
        bool is_replaced = typed.kind == KIND_SAMPLE && reading->is_replaced[typed.sample.event->index];
        if (typed.kind == KIND_SAMPLE && !is_replaced)
            reading->visit(reading->context, worker, &typed.sample, ordered->position);
        window.reader->collector->tally.malformed += typed.kind == KIND_DAMAGED_SAMPLE;
        window.records.count +=
            wall_reader_read(window.reader, &typed, is_replaced, &window.records.items[window.records.count]);
    }
    reading->gathered[worker] = gathered;
    reading->windows[job] = window;
}

void wall_read_recording(struct wall *wall, struct recording *recording, sample_visitor *visit, void *context,
                         struct sample_tally *tally)
{
    const struct events *events = &recording->file.events;
    size_t per_round = (size_t)workers_available() * WINDOWS_PER_ROUND;
    AUTO_FREE struct read_window *windows = memory_new(per_round, sizeof *windows);
    AUTO_FREE bool *is_replaced = memory_new(events->list.count, sizeof *is_replaced);
    vector_each(event, &events->list)
        is_replaced[(*event)->index] = wall_replaces(wall, *event);
    struct reading reading = {.wall = wall,
                              .recording = recording,
                              .visit = visit,
                              .context = context,
                              .is_replaced = is_replaced,
                              .windows = windows};
    event_stream_init(&reading.stream, recording, true);
    for (; reading.first_window < reading.stream.windows.count; reading.first_window += per_round) {
        size_t count = MIN(per_round, reading.stream.windows.count - reading.first_window);
        workers_run(count, read_window, &reading);
        for (size_t i = 0; i < count; i++) {
            vector_each(record, &windows[i].records)
                wall_apply(wall, windows[i].reader, record);
            event_stream_release(&reading.stream, reading.first_window + i);
        }
        progress_set(reading.first_window + count, reading.stream.windows.count);
    }
    schedule_finish(&wall->schedule);
    event_stream_free(&reading.stream);
    for (size_t i = 0; i < per_round; i++)
        vector_free(&windows[i].records);
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        vector_free(&reading.gathered[i]);
        if (wall->readers[i])
            sample_tally_merge(tally, &wall->readers[i]->collector->tally);
    }
}

void wall_finish_recording(struct wall *wall, struct profile *profile, const struct health_facts *facts,
                           const char *host)
{
    struct balance_facts for_balance = balance_facts_of(facts);
    struct time_balance balance;
    bool has_balance = wall->cpu_event && time_balance_find(&for_balance, wall->cpu_event, &balance);
    wall_settle(wall, profile, has_balance ? balance.periods_per_ns : 0, host);
}

void wall_check_recording(const struct wall *wall, struct health *health)
{
    wall_check(wall, health);
    /*
     * A user of `record --wall` has asked for wall time. A user of perf may expect the recorded event
     * instead.
     */
    if (wall->decoder.has_role[ROLE_WAIT] || wall->setup.options->event)
        return;
    vector_each(event, &wall->setup.events->list)
        if (wall_replaces(wall, *event))
            return health_add_remark(health,
                                     "This is shown as wall time. To count the samples of a recorded event "
                                     "instead, add --event %s.",
                                     (*event)->profile_name ?: (*event)->name);
}
