#include "analysis/jitter/journal.h"

#include "base/text.h"
#include "model/event_stream.h"

/*
 * Only a run of the user's threads needs version 2, so the others keep the version that older readers know.
 */
enum { FIRST_JOURNAL_VERSION = 1, JOURNAL_VERSION = 2 };
enum entry_type {
    ENTRY_SETUP = 1,
    ENTRY_CAUSE,
    ENTRY_GAP,
    ENTRY_COUNT,
    ENTRY_INTERVAL,
    ENTRY_WINDOW,
    ENTRY_CATCH,
    ENTRY_TEXT,
    ENTRY_BLIND_SPOTS,
    ENTRY_THREAD,
    ENTRY_FRAME
};

static void put_numbers(struct journal *journal, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        output_varint(&journal->entry, numbers[i]);
}
#define PUT(journal, ...)                                                                                    \
    put_numbers(journal, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))

static void end_entry(struct journal *journal, const struct gap *gap, const char *text)
{
    if (text)
        output_terminated(&journal->entry, text);
    journal->write(journal->context, gap, output_contents(&journal->entry));
    journal->entry.size = 0;
}

/* A cause is written once, before the first entry that refers to it. */
static void introduce_cause(struct jitter *jitter, uint32_t number)
{
    struct cause *cause = &jitter->causes.items[number];
    if (cause->journaled)
        return;
    cause->journaled = true;
    PUT(jitter->journal, ENTRY_CAUSE, number, cause->kind, cause->evidence);
    end_entry(jitter->journal, NULL, cause->name);
}

void journal_setup(struct jitter *jitter)
{
    if (!jitter->journal)
        return;
    PUT(jitter->journal, ENTRY_SETUP, jitter->total ? JOURNAL_VERSION : FIRST_JOURNAL_VERSION,
        jitter->setup.source, jitter->setup.threshold);
    end_entry(jitter->journal, NULL, jitter->setup.counter);
}

void journal_gap(struct jitter *jitter, const struct gap *gap)
{
    if (!jitter->journal)
        return;
    for (size_t i = 0; i < gap->part_count; i++)
        introduce_cause(jitter, gap->parts[i].cause);
    PUT(jitter->journal, ENTRY_GAP, gap->cpu, gap->time, gap->ns, gap->speed, gap->part_count);
    for (size_t i = 0; i < gap->part_count; i++)
        PUT(jitter->journal, gap->parts[i].cause, gap->parts[i].ns, gap->parts[i].events);
    if (jitter->total)
        PUT(jitter->journal, (uint32_t)gap->pid, (uint32_t)gap->tid, gap->stack);
    end_entry(jitter->journal, gap, NULL);
}

void journal_count(struct jitter *jitter, uint32_t cpu, const struct jitter_count *count)
{
    if (!jitter->journal)
        return;
    introduce_cause(jitter, count->cause);
    PUT(jitter->journal, ENTRY_COUNT, cpu, count->cause, count->matched, count->events, count->ns,
        count->period);
    end_entry(jitter->journal, NULL, NULL);
}

void journal_interval(struct jitter *jitter, uint32_t cpu, const struct jitter_interval *interval)
{
    if (!jitter->journal)
        return;
    PUT(jitter->journal, ENTRY_INTERVAL, cpu, interval->watched_ns, interval->turns, interval->turning_ns,
        interval->reading_ns, interval->unlisted, interval->unlisted_ns, interval->longest_unlisted,
        interval->lost_records);
    end_entry(jitter->journal, NULL, NULL);
}

void journal_window(struct jitter *jitter, const struct detector_window *window)
{
    if (!jitter->journal)
        return;
    PUT(jitter->journal, ENTRY_WINDOW, window->cpu, window->time);
    put_numbers(jitter->journal, window->values, DETECTOR_VALUES);
    end_entry(jitter->journal, NULL, NULL);
}

void journal_catch(struct jitter *jitter)
{
    if (!jitter->journal)
        return;
    PUT(jitter->journal, ENTRY_CATCH, jitter->caught.cpu, jitter->caught.time);
    end_entry(jitter->journal, NULL, NULL);
}

void journal_blind_spots(struct jitter *jitter, struct blind_spots blind)
{
    if (!jitter->journal)
        return;
    PUT(jitter->journal, ENTRY_BLIND_SPOTS, blind.holes, blind.resolution);
    end_entry(jitter->journal, NULL, NULL);
}

void journal_thread(struct jitter *jitter, const struct jitter_thread *thread)
{
    if (!jitter->journal)
        return;
    PUT(jitter->journal, ENTRY_THREAD, (uint32_t)thread->pid, (uint32_t)thread->tid, thread->watched_ns);
    end_entry(jitter->journal, NULL, thread->name ?: "");
}

void journal_frame(struct jitter *jitter, uint32_t number)
{
    if (!jitter->journal)
        return;
    struct gap_frame frame = gap_stacks_frame(&jitter->stacks, number);
    PUT(jitter->journal, ENTRY_FRAME, number, frame.caller, frame.name_count);
    for (uint32_t i = 0; i < frame.name_count; i++)
        output_terminated(&jitter->journal->entry, jitter->stacks.names.items[frame.first_name + i]);
    end_entry(jitter->journal, NULL, NULL);
}

void journal_text(struct jitter *jitter, uint32_t cpu, const char *text)
{
    if (!jitter->journal)
        return;
    PUT(jitter->journal, ENTRY_TEXT, cpu == EVERY_CPU ? 0 : cpu + 1);
    end_entry(jitter->journal, NULL, text);
}

struct replay {
    struct jitter *jitter;
    struct cursor entry;
    /* Maps the file's cause numbers to ours plus one. It is 0 for a cause that is not defined yet. */
    uint32_t causes[MOST_CAUSES];
    bool begun;   /* The setup entry has been read. */
    bool too_new; /* The file has a later JOURNAL_VERSION. */
    uint64_t malformed;
};

static uint64_t take_below(struct replay *replay, uint64_t limit)
{
    uint64_t number = cursor_varint(&replay->entry);
    if (number < limit)
        return number;
    cursor_fail(&replay->entry);
    return 0;
}

static uint64_t take(struct replay *replay)
{
    return take_below(replay, LONGEST_TIME);
}

static uint32_t take_cpu(struct replay *replay)
{
    return (uint32_t)take_below(replay, MOST_JITTER_CPUS);
}

static uint32_t take_cause(struct replay *replay)
{
    uint32_t known = replay->causes[take_below(replay, MOST_CAUSES)];
    if (!known)
        cursor_fail(&replay->entry);
    return known ? known - 1 : PLAIN_UNKNOWN;
}

static int32_t take_task(struct replay *replay)
{
    return (int32_t)take_below(replay, (uint64_t)UINT32_MAX + 1);
}

static void replay_setup(struct replay *replay)
{
    replay->too_new = take(replay) > JOURNAL_VERSION;
    struct jitter_setup setup = {.source = take_below(replay, JITTER_SOURCES)};
    setup.threshold = take(replay);
    setup.counter = cursor_text(&replay->entry);
    replay->begun = !replay->entry.failed && !replay->too_new;
    if (replay->begun)
        jitter_begin(replay->jitter, setup);
}

static void replay_cause(struct replay *replay)
{
    uint64_t number = take_below(replay, MOST_CAUSES), kind = take_below(replay, CAUSE_KINDS);
    uint64_t evidence = take_below(replay, EVIDENCES);
    const char *name = cursor_text(&replay->entry);
    if (!replay->entry.failed)
        replay->causes[number] = jitter_cause(replay->jitter, kind, evidence, name) + 1;
}

static void replay_gap(struct replay *replay)
{
    struct gap gap = {.cpu = take_cpu(replay)};
    gap.time = take(replay);
    gap.ns = take(replay);
    gap.speed = (uint16_t)take_below(replay, UINT16_MAX + 1);
    for (uint64_t parts = take_below(replay, GAP_PARTS + 1); parts; parts--) {
        uint32_t cause = take_cause(replay);
        uint64_t ns = take(replay);
        gap_add_part(&gap, cause, ns, (uint32_t)take(replay));
    }
    if (replay->jitter->total) {
        gap.pid = take_task(replay);
        gap.tid = take_task(replay);
        gap.stack = (uint32_t)take_below(replay, MOST_GAP_FRAMES);
    }
    if (!replay->entry.failed)
        jitter_add_gap(replay->jitter, &gap);
}

static void replay_thread(struct replay *replay)
{
    struct jitter_thread thread = {.pid = take_task(replay)};
    thread.tid = take_task(replay);
    thread.watched_ns = take(replay);
    const char *name = cursor_text(&replay->entry);
    if (replay->entry.failed)
        return;
    thread.name = *name ? name : NULL;
    jitter_add_thread(replay->jitter, thread);
}

static void replay_frame(struct replay *replay)
{
    AUTO_VECTOR frame_names names = {0};
    uint64_t number = take_below(replay, MOST_GAP_FRAMES), caller = take_below(replay, number);
    for (uint64_t count = take_below(replay, MOST_FRAME_NAMES + 1); count; count--)
        vector_push(&names, cursor_text(&replay->entry));
    if (!replay->entry.failed)
        jitter_add_frame(replay->jitter, (uint32_t)number, (uint32_t)caller, &names);
}

static void replay_count(struct replay *replay)
{
    uint32_t cpu = take_cpu(replay);
    struct jitter_count count = {.cause = take_cause(replay)};
    count.matched = take(replay);
    count.events = take(replay);
    count.ns = take(replay);
    count.period = take(replay);
    if (!replay->entry.failed)
        jitter_add_count(replay->jitter, cpu, count);
}

static void replay_interval(struct replay *replay)
{
    uint32_t cpu = take_cpu(replay);
    uint64_t values[8];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = take(replay);
    if (!replay->entry.failed)
        jitter_end_interval(replay->jitter, cpu,
                            (struct jitter_interval){.watched_ns = values[0],
                                                     .turns = values[1],
                                                     .turning_ns = values[2],
                                                     .reading_ns = values[3],
                                                     .unlisted = values[4],
                                                     .unlisted_ns = values[5],
                                                     .longest_unlisted = values[6],
                                                     .lost_records = values[7]});
}

static void replay_window(struct replay *replay)
{
    struct detector_window window = {.cpu = take_cpu(replay)};
    window.time = take(replay);
    for (size_t i = 0; i < DETECTOR_VALUES; i++)
        window.values[i] = take(replay);
    if (!replay->entry.failed)
        jitter_add_window(replay->jitter, &window);
}

static void replay_catch(struct replay *replay)
{
    uint32_t cpu = take_cpu(replay);
    jitter_expect_catch(replay->jitter, cpu, take(replay));
}

static void replay_blind_spots(struct replay *replay)
{
    struct blind_spots blind = {.holes = take(replay)};
    blind.resolution = take(replay);
    if (!replay->entry.failed)
        jitter_add_blind_spots(replay->jitter, blind);
}

static void replay_text(struct replay *replay)
{
    uint32_t cpu = (uint32_t)take_below(replay, MOST_JITTER_CPUS + 1);
    const char *text = cursor_text(&replay->entry);
    if (!replay->entry.failed && cpu)
        jitter_add_advice(replay->jitter, cpu - 1, "%s", text);
    else if (!replay->entry.failed)
        jitter_add_note(replay->jitter, "%s", text);
}

static void replay_entry(struct replay *replay, struct bytes entry)
{
    static void (*const readers[])(struct replay *) = {
        [ENTRY_CAUSE] = replay_cause,   [ENTRY_GAP] = replay_gap,
        [ENTRY_COUNT] = replay_count,   [ENTRY_INTERVAL] = replay_interval,
        [ENTRY_WINDOW] = replay_window, [ENTRY_CATCH] = replay_catch,
        [ENTRY_TEXT] = replay_text,     [ENTRY_BLIND_SPOTS] = replay_blind_spots,
        [ENTRY_THREAD] = replay_thread, [ENTRY_FRAME] = replay_frame};
    replay->entry = cursor_over(entry, false);
    uint64_t type = take(replay);
    if (!replay->begun && !replay->too_new && type == ENTRY_SETUP)
        replay_setup(replay);
    else if (replay->begun && type < COUNT_OF(readers) && readers[type])
        readers[type](replay);
    else
        cursor_fail(&replay->entry);
    replay->malformed += replay->entry.failed;
}

bool recording_has_journal(const struct recording *recording)
{
    vector_each(event, &recording->file.events.list)
        if ((*event)->name && text_equal((*event)->name, GAP_EVENT_NAME))
            return true;
    return false;
}

static void replay_batch(struct replay *replay, const struct recording *recording, struct run_batch batch)
{
    struct typed_record record = {0};
    for (const struct record_run *run = batch.first; run < batch.end; run++)
        for (struct run_reader reader = run_reader_for(recording, run); run_reader_next(&reader, &record);)
            if (record.kind == KIND_SAMPLE || record.kind == KIND_DAMAGED_SAMPLE)
                replay_entry(replay, record.kind == KIND_SAMPLE ? record.sample.raw : (struct bytes){0});
    recording_release_batch(recording, batch);
}

bool journal_replay(struct jitter *jitter, const struct recording *recording, struct error *error)
{
    const struct perf_file *file = &recording->file;
    struct replay replay = {.jitter = jitter};
    AUTO_VECTOR run_batches batches = {0};
    recording_batches(recording, &batches);
    vector_each(batch, &batches)
        replay_batch(&replay, recording, *batch);
    if (!replay.begun)
        return FAIL(error, "cannot read %s: %s", file->path,
                    replay.too_new ? "a newer perfglass wrote it" : "the start of its run is missing");
    if (file->damage)
        health_add_note(&jitter->health, "The file is incomplete: %s.", file->damage);
    if (replay.malformed)
        health_add_note(&jitter->health, "%s damaged %s skipped.", GROUPED(replay.malformed),
                        replay.malformed == 1 ? "entry was" : "entries were");
    jitter->health.complete = !file->damage && !replay.malformed;
    return true;
}
