#include "model/recording.h"

#include "base/clock.h"
#include "base/sort.h"
#include "model/tasks/command_span.h"

/*
 * Limits above which a sample's period is taken to be damaged. No counter is wider than 48 bits, or counts
 * this fast. The first sample's period can begin up to LONGEST_LEAD before the first record.
 */
#define WIDEST_COUNT (1ULL << 48)
#define LONGEST_LEAD (10 * SECOND)
enum { MOST_EVENTS_PER_NANOSECOND = 100 };

/*
 * Batches are small enough that the workers finish at about the same time. These values were chosen by
 * judgement, not measured.
 */
enum { BATCH_BYTES = 4 << 20, BATCHES_PER_WORKER = 16 };

/* A side-band record, kept until all are known and can be put in order. */
struct pending {
    uint64_t order_time;
    struct side_band *record;
};

struct indexing {
    struct recording *recording;
    VECTOR(struct pending) pending;
    u64_vector positions;                /* the positions of the pending records */
    VECTOR(struct side_band) task_times; /* READ records, which wait for the timers' periods in the account */
    struct arena records;
    struct strings texts;
    struct map last_counts; /* by counter id and tid, plus one */
    uint64_t first_time, last_time;
};

static bool changes_machine(uint32_t type)
{
    return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
           type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == PERF_RECORD_KSYMBOL;
}

static void index_other(void *context, const struct record *record, uint64_t position)
{
    struct indexing *indexing = context;
    struct recording *recording = indexing->recording;
    struct side_band parsed;
    uint64_t time;
    if (switch_record_peek_time(&recording->file.events, record, &time))
        return;
    if (record->type > RECORD_CALLCHAIN_DEFERRED || !record_type_name(record->type))
        return;
    if (!side_band_parse(&recording->file.events, record, &parsed)) {
        recording->tally.malformed++;
    } else if (changes_machine(record->type)) {
        indexing->first_time = parsed.time ? MIN(indexing->first_time, parsed.time) : indexing->first_time;
        indexing->last_time = MAX(indexing->last_time, parsed.time);
        if (recording->machine->origin.options.need != NEED_SAMPLES)
            return;
        /* The text is copied, so that the file's pages need not be read again for it. */
        parsed.text = parsed.text ? strings_add(&indexing->texts, parsed.text) : NULL;
        vector_push(&indexing->pending,
                    (struct pending){.order_time = parsed.time,
                                     .record = arena_copy(&indexing->records, &parsed, sizeof parsed)});
        vector_push(&indexing->positions, position);
    } else if (record->type == RECORD_CALLCHAIN_DEFERRED) {
        map_put(&recording->deferred_chains, parsed.deferred.cookie, (uint32_t)parsed.tid)->pointer =
            arena_copy(&recording->arena, &parsed.deferred.callchain, sizeof parsed.deferred.callchain);
    } else if (record->type == PERF_RECORD_READ) {
        vector_push(&indexing->task_times, parsed);
    } else {
        record_tally_add(&recording->tally, &recording->file.events, &parsed);
    }
}

/* The most that an event can count between two samples of this recording. */
static uint64_t longest_growth(const struct recording *recording, const struct event *event)
{
    /* A tracepoint's period is whatever it counts, such as a sleep that began long before the recording. */
    if (event->attr.type == PERF_TYPE_TRACEPOINT)
        return UINT64_MAX;
    /* The totals of perf's --off-cpu can be all that a recording holds, and then it has no length. */
    if (event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_BPF_OUTPUT)
        return WIDEST_COUNT;
    if (!event->time_offset)
        return WIDEST_COUNT;
    uint64_t span = subtract_saturating(recording->last_time, recording->first_time);
    if (span > UINT64_MAX / MOST_EVENTS_PER_NANOSECOND - LONGEST_LEAD)
        return UINT64_MAX;
    uint64_t growth = (span + LONGEST_LEAD) * (attr_is_clock(&event->attr) ? 1 : MOST_EVENTS_PER_NANOSECOND);
    return MAX(growth, event->attr.freq ? 0 : event->attr.sample_period);
}

static void read_account(struct recording *recording)
{
    account_read(&recording->account, output_contents(&recording->file.appendix));
    vector_each(each, &recording->file.events.list) {
        struct event *event = *each;
        uint64_t timer_period = account_of_event(&recording->account, event->index).timer_period;
        event->timer_period = timer_period ?: event->timer_period;
        event->longest_late_period = longest_growth(recording, event);
        /* A timer that fires on time has the period with which it was opened. */
        event->longest_period = timer_period ?: event->longest_late_period;
    }
}

static void index_counters(struct indexing *indexing, const struct record *record, uint64_t position)
{
    struct recording *recording = indexing->recording;
    struct sample sample = {0};
    if (!sample_parse(&recording->file.events, record, &sample) || !sample.counters.count)
        return;
    uint64_t *deltas = arena_new(&recording->arena, sample.counters.count * sizeof *deltas);
    /* With inheritance each thread has a count of its own under the one id. */
    uint32_t thread = sample.event->attr.inherit ? (uint32_t)sample.tid : 0;
    for (size_t i = 0; i < sample.counters.count; i++) {
        struct map_entry *last = map_put(&indexing->last_counts, counter_id(&sample.counters, i), thread);
        uint64_t value = MIN(counter_value(&sample.counters, i), UINT64_MAX - 1) + 1;
        deltas[i] = subtract_saturating(value, MAX(last->value, 1));
        const struct event *event = events_by_id(&recording->file.events, counter_id(&sample.counters, i));
        bool is_damaged = event && deltas[i] > longest_growth(recording, event);
        recording->tally.malformed += is_damaged;
        deltas[i] = is_damaged ? 0 : deltas[i];
        last->value = is_damaged ? MAX(last->value, 1) : value;
    }
    map_put(&recording->counter_deltas, position, 0)->pointer = deltas;
}

/* The time of the run's last sample that has a real time, or 0. */
static uint64_t last_real_time(const struct recording *recording, const struct record_run *run)
{
    if (LIKELY(run->last_time < FIRST_OFF_CPU_TOTAL_TIME))
        return run->last_time;
    const struct events *events = &recording->file.events;
    struct cursor cursor = recording_run_cursor(recording, run);
    uint64_t last = 0;
    for (struct record record; record_next(&cursor, &record);) {
        const struct event *event =
            record.type == PERF_RECORD_SAMPLE ? events_of_sample(events, &record) : NULL;
        uint64_t time = event ? sample_peek_time(event, &record, events->swapped) : 0;
        last = time < FIRST_OFF_CPU_TOTAL_TIME ? MAX(last, time) : last;
    }
    return last;
}

static void index_run(void *context, const struct record_run *run)
{
    struct recording *recording = ((struct indexing *)context)->recording;
    vector_push(&recording->runs, *run);
    recording->first_time = MIN(recording->first_time, run->first_time);
    recording->last_time = MAX(recording->last_time, last_real_time(recording, run));
}

static void index_auxtrace(void *context, const struct auxtrace *auxtrace)
{
    vector_push(&((struct indexing *)context)->recording->auxtraces, *auxtrace);
}

static bool any_event_reads_counters(const struct perf_file *file)
{
    vector_each(event, &file->events.list)
        if ((*event)->attr.sample_type & PERF_SAMPLE_READ)
            return true;
    return false;
}

static void describe_events(struct recording *recording)
{
    struct events *events = &recording->file.events;
    recording->tracepoints = tracepoints_read(recording->file.features.tracing_data);
    vector_each(each, &events->list) {
        struct event *event = *each;
        const char *name = recording->tracepoints && event->attr.type == PERF_TYPE_TRACEPOINT
                               ? tracepoints_name(recording->tracepoints, event->attr.config)
                               : NULL;
        if (name && !event->name)
            event_set_name(event, name, strlen(name));
        recording->ordered_by_position |= !event->time_offset || !event->attr.sample_id_all;
    }
    events_name_rest(events);
    events_link_copies(events);
}

static void describe_origin(struct recording *recording, const struct indexing *indexing)
{
    const struct perf_file *file = &recording->file;
    struct origin *origin = &recording->machine->origin;
    const struct perf_event_attr *attr = &file->events.list.items[0]->attr;
    origin->has_clock_id = attr->use_clockid && !recording->ordered_by_position;
    origin->clock_id = attr->clockid;
    origin->last_time = recording->ordered_by_position ? 0 : MAX(recording->last_time, indexing->last_time);
    origin->first_time = MIN(origin->last_time, MIN(recording->first_time, indexing->first_time));
    origin->finished_at =
        S_ISREG(file->status.st_mode) ? nanoseconds_of(file->status.st_mtim) : clock_read(CLOCK_REALTIME);
    /*
     * A copied file is younger than the recording. The recording's own clock data, if it has any, is more
     * reliable.
     */
    if (file->features.wall_time && origin->last_time >= file->features.clock_time)
        origin->finished_at = MIN(origin->finished_at, file->features.wall_time + origin->last_time -
                                                           file->features.clock_time + SECOND);
    origin->owner = file->status.st_uid;
    origin->carried_files = recording_block(recording, BLOCK_FILES);
    if (file->features.arch)
        machine_set_architecture(recording->machine, file->features.arch);
}

static void apply_pending(struct recording *recording, struct indexing *indexing)
{
    for (size_t i = 0; recording->ordered_by_position && i < indexing->pending.count; i++)
        indexing->pending.items[i].order_time = indexing->positions.items[i];
    vector_sort_by_key(&indexing->pending, order_time);
    struct command_span span = {0};
    vector_each(pending, &indexing->pending) {
        pending->record->time = pending->order_time;
        machine_apply(recording->machine, pending->record);
        command_span_add(&span, pending->record);
        if (pending->record->type == PERF_RECORD_EXIT && account_has_totals(&recording->account))
            record_tally_add(&recording->tally, &recording->file.events, pending->record);
    }
    recording->saw_whole_command = command_span_is_whole(&span, &recording->file.events);
}

static bool scan(struct recording *recording, struct indexing *indexing, struct error *error)
{
    struct perf_file *file = &recording->file;
    struct perf_visitor visitor = {
        .context = indexing, .other = index_other, .run = index_run, .auxtrace = index_auxtrace};
    enum reading_need need = recording->machine->origin.options.need;
    if (need == NEED_HEADER && !file->piped && !file->damage)
        file->segments.count = 0;
    if (!perf_file_scan(file, &visitor, error))
        return false;
    read_account(recording);
    vector_each(record, &indexing->task_times)
        record_tally_add(&recording->tally, &file->events, record);
    if (need != NEED_SAMPLES || !any_event_reads_counters(file))
        return true;
    vector_each(run, &recording->runs) {
        struct cursor cursor = recording_run_cursor(recording, run);
        for (struct record record; record_next(&cursor, &record);)
            if (record.type == PERF_RECORD_SAMPLE)
                index_counters(indexing, &record, run_position(run, &record));
        recording_release_batch(recording, (struct run_batch){.first = run, .end = run + 1});
    }
    return true;
}

struct recording *recording_index(struct perf_file *file, const struct naming_options *options,
                                  struct error *error)
{
    struct recording *recording = NEW(struct recording);
    *recording = (struct recording){.file = *file, .first_time = UINT64_MAX, .tally.keep_task_times = true};
    recording->machine = machine_new(options, &recording->file.features);
    struct indexing indexing = {.recording = recording, .first_time = UINT64_MAX};
    bool scanned = scan(recording, &indexing, error);
    if (scanned) {
        struct bytes appendix = output_contents(&recording->file.appendix);
        stored_names_read(&recording->machine->stored, appendix_block(appendix, BLOCK_NAMES));
        runtime_functions_read(&recording->machine->runtime_functions,
                               appendix_block(appendix, BLOCK_RUNTIME_FUNCTIONS));
        record_tally_finish(&recording->tally);
        describe_events(recording);
        describe_origin(recording, &indexing);
        apply_pending(recording, &indexing);
        recording->first_time = MIN(recording->first_time, recording->last_time);
    }
    vector_free(&indexing.pending);
    vector_free(&indexing.positions);
    vector_free(&indexing.task_times);
    arena_free(&indexing.records);
    strings_free(&indexing.texts);
    map_free(&indexing.last_counts);
    if (!scanned)
        recording_close(recording);
    return scanned ? recording : NULL;
}

struct recording *recording_open(const char *path, const struct naming_options *options, struct error *error)
{
    struct perf_file file;
    return perf_file_open(&file, path, error) ? recording_index(&file, options, error) : NULL;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    machine_free(recording->machine);
    tracepoints_free(recording->tracepoints);
    record_tally_free(&recording->tally);
    account_free(&recording->account);
    vector_free(&recording->runs);
    vector_free(&recording->auxtraces);
    map_free(&recording->deferred_chains);
    map_free(&recording->counter_deltas);
    arena_free(&recording->arena);
    perf_file_close(&recording->file);
    free(recording);
}

struct resolver *recording_new_resolver(struct recording *recording)
{
    struct resolver *resolver = resolver_new(recording->machine);
    resolver->deferred_chains = &recording->deferred_chains;
    return resolver;
}

struct health_facts recording_facts(const struct recording *recording, const struct sample_tally *samples)
{
    const struct origin *origin = &recording->machine->origin;
    return (struct health_facts){.machine = recording->machine,
                                 .events = &recording->file.events,
                                 .records = &recording->tally,
                                 .samples = samples,
                                 .account = &recording->account,
                                 .file = &recording->file,
                                 .duration = origin->last_time - origin->first_time,
                                 .decoded_aux = recording->decoded_aux};
}

bool recording_select_counter(const struct recording *recording, uint64_t position, size_t index,
                              struct sample *sample)
{
    const uint64_t *deltas = map_get_pointer(&recording->counter_deltas, position, 0);
    const struct event *event = events_by_id(&recording->file.events, counter_id(&sample->counters, index));
    if (!deltas || !event || !deltas[index])
        return false;
    sample->event = event;
    sample->period = deltas[index];
    return true;
}

void recording_batches(const struct recording *recording, run_batches *batches)
{
    size_t total = 0, size = 0;
    vector_each(run, &recording->runs)
        total += (size_t)(run->end - run->start);
    size_t wanted = MIN(BATCH_BYTES, total / workers_available() / BATCHES_PER_WORKER);
    vector_each(run, &recording->runs) {
        if (!batches->count || size > wanted || run[-1].end != run->start) {
            vector_push(batches, (struct run_batch){.first = run, .end = run});
            size = 0;
        }
        vector_last(batches)->end++;
        size += (size_t)(run->end - run->start);
    }
}

void recording_release_batch(const struct recording *recording, struct run_batch batch)
{
    if (recording->file.large)
        perf_file_release(&recording->file, batch.first->start, batch.end[-1].end);
}

struct visiting {
    const struct recording *recording;
    sample_visitor *visit;
    sample_skimmer *skim;
    void *context;
    run_batches batches;
    _Atomic uint64_t malformed;
};

static void visit_batch(void *context, unsigned worker, size_t index)
{
    struct visiting *visiting = context;
    const struct recording *recording = visiting->recording;
    struct run_batch batch = visiting->batches.items[index];
    struct sample sample = {0};
    for (const struct record_run *run = batch.first; run < batch.end; run++) {
        struct cursor cursor = recording_run_cursor(recording, run);
        for (struct record record; run->samples && record_next(&cursor, &record);) {
            record_prefetch_next(&record);
            if (record.type != PERF_RECORD_SAMPLE)
                continue;
            if (LIKELY(sample_parse(&recording->file.events, &record, &sample)))
                visiting->visit(visiting->context, worker, &sample, run_position(run, &record));
            else
                visiting->malformed++;
            if (visiting->skim)
                visiting->skim(visiting->context, worker, &cursor);
        }
    }
    recording_release_batch(recording, batch);
}

uint64_t recording_visit_samples(const struct recording *recording, sample_visitor *visit, void *context)
{
    return recording_skim_samples(recording, visit, NULL, context);
}

uint64_t recording_skim_samples(const struct recording *recording, sample_visitor *visit,
                                sample_skimmer *skim, void *context)
{
    struct visiting visiting = {.recording = recording, .visit = visit, .skim = skim, .context = context};
    recording_batches(recording, &visiting.batches);
    workers_run(visiting.batches.count, visit_batch, &visiting);
    vector_free(&visiting.batches);
    return visiting.malformed;
}
