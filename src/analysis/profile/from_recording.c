#include "analysis/profile/from_recording.h"

#include "analysis/profile/unseen_rows.h"
#include "analysis/waits/wall_recording.h"
#include "base/clock.h"
#include "base/text.h"

struct collection {
    struct recording *recording;
    const struct profile_options *options;
    const struct time_histogram *histogram; /* the profile's */
    struct collector *collectors[MOST_WORKERS];
};

static void collect_counters(struct collector *collector, const struct recording *recording,
                             const struct sample *sample, uint64_t position)
{
    uint64_t order_time = recording_order_time(recording, sample->time, position);
    struct sample own = *sample;
    /*
     * A clock's counter also runs in the time that gives no samples. That time gets rows of its own, so it
     * must not be added to the samples too.
     */
    bool keeps_own_period = attr_is_clock(&sample->event->attr) && account_has_totals(&recording->account);
    for (size_t i = 0; i < sample->counters.count; i++) {
        struct sample member = *sample;
        if (!recording_select_counter(recording, position, i, &member))
            continue;
        if (member.event != sample->event)
            collector_add(collector, &member, order_time, false);
        else if (!keeps_own_period)
            own.period = member.period;
    }
    collector_add(collector, &own, order_time, true);
}

static struct collector *collector_of(struct collection *collection, unsigned worker)
{
    struct collector **collector = &collection->collectors[worker];
    if (!*collector) {
        *collector = collector_new(recording_new_resolver(collection->recording), collection->options);
        (*collector)->histogram.axis = collection->histogram->axis;
        if (collection->options->leaves)
            (*collector)->leaves = &collection->options->leaves->counters[worker];
        (*collector)->sums_by_task = collection->recording->tally.task_times.count &&
                                     account_has_totals(&collection->recording->account);
    }
    return *collector;
}

static void collect_sample(void *context, unsigned worker, const struct sample *sample, uint64_t position)
{
    struct collection *collection = context;
    struct collector *collector = collector_of(collection, worker);
    if (UNLIKELY(sample->event->describes_waits))
        return;
    if (UNLIKELY(sample->counters.count))
        collect_counters(collector, collection->recording, sample, position);
    else
        collector_add(collector, sample, recording_order_time(collection->recording, sample->time, position),
                      true);
}

static void skim_samples(void *context, unsigned worker, struct cursor *records)
{
    struct collection *collection = context;
    collector_skim(collector_of(collection, worker), &collection->recording->file.events, records);
}

uint32_t *profile_add_events(struct profile *profile, const struct events *events)
{
    size_t earlier = profile->events.count;
    uint32_t *numbers = memory_new(events->list.count, sizeof *numbers);
    AUTO_FREE bool *taken = memory_new(earlier, sizeof *taken);
    for (size_t i = 0; i < events->list.count; i++) {
        const struct event *event = events->list.items[i], *leader = events->list.items[event->leader];
        if (event->profile_index < i) {
            numbers[i] = numbers[event->profile_index];
            continue;
        }
        const char *name = strings_add(&profile->strings, event->profile_name ?: event->name);
        size_t match = 0;
        while (match < earlier && (taken[match] || profile->events.items[match].name != name))
            match++;
        if (match < earlier) {
            taken[match] = true;
        } else {
            match = profile->events.count;
            vector_push(
                &profile->events,
                (struct profile_event){.name = name,
                                       .unit = attr_is_clock(&event->attr) ? UNIT_NANOSECONDS : UNIT_EVENTS,
                                       .is_dummy = attr_is_dummy(&event->attr),
                                       .read_with = -1});
        }
        profile->events.items[match].has_stacks |=
            attr_has_stacks(&event->attr) || attr_has_stacks(&leader->attr);
        if (event->attr.freq && event->attr.sample_freq)
            profile->events.items[match].sample_interval = SECOND / event->attr.sample_freq;
        numbers[i] = (uint32_t)match;
    }
    return numbers;
}

static void note_unseen_periods(struct leaf_counts *leaves, uint32_t event,
                                const struct time_balance *balance)
{
    vector_extend(&leaves->unseen_periods, event + 1);
    for (enum unseen_reason reason = 0; reason < UNSEEN_REASONS; reason++)
        leaves->unseen_periods.items[event] +=
            (uint64_t)(time_balance_shown(balance, reason) * balance->periods_per_ns);
}

static void add_unseen_time(struct profile *profile, const struct health_facts *facts,
                            const struct unseen_source *source, const struct profile_options *options,
                            const struct wall *wall, const uint32_t *numbers, const char *host)
{
    struct balance_facts for_balance = balance_facts_of(facts);
    vector_each(each, &facts->events->list) {
        uint32_t event = (*each)->index;
        struct time_balance balance;
        if (!time_balance_find(&for_balance, *each, &balance))
            continue;
        if (options->leaves && !options->filter)
            note_unseen_periods(options->leaves, event, &balance);
        if (!(wall && wall_replaces(wall, *each)))
            profile_add_unseen(profile, source, event, &balance, options,
                               (struct context){.event = numbers[event], .host = host});
    }
}

/*
 * Sets each event's `read_with`. An event without samples of its own was read by the nearest earlier event
 * that has samples, if those samples include counter values.
 */
static void find_readers(struct profile *profile, const struct events *events, const uint32_t *numbers,
                         const struct sample_tally *tally)
{
    AUTO_FREE bool *has_samples = memory_new(profile->events.count, sizeof *has_samples);
    for (size_t i = 0; i < MIN(events->list.count, tally->by_event.count); i++)
        has_samples[numbers[i]] |= tally->by_event.items[i].samples > 0;
    int32_t reader = -1;
    for (size_t i = 0; i < events->list.count; i++) {
        if (has_samples[numbers[i]])
            reader = events->list.items[i]->attr.sample_type & PERF_SAMPLE_READ ? (int32_t)numbers[i] : -1;
        else if (!attr_is_dummy(&events->list.items[i]->attr))
            profile->events.items[numbers[i]].read_with = reader;
    }
}

static uint64_t wall_offset_of(struct recording *recording)
{
    const struct features *features = &recording->file.features;
    if (features->wall_time)
        return features->wall_time - features->clock_time;
    /* The recorder wrote its file just after the last sample. */
    return recording->machine->origin.finished_at - recording->last_time;
}

/* From the first to the last moment of the recording that passes the filter. */
static struct time_range selected_time(const struct recording *recording, const struct sample_filter *filter)
{
    const struct origin *origin = &recording->machine->origin;
    if (!filter || !filter->times.count)
        return (struct time_range){.first = origin->first_time, .last = origin->last_time};
    struct time_range selected = {.first = origin->last_time};
    for (struct time_range part = {.last = origin->first_time};
         sample_filter_next_part(filter, part.last, origin->last_time, &part);)
        selected = (struct time_range){.first = MIN(selected.first, part.first), .last = part.last};
    return selected;
}

/* The length of slice that TIME_SLICE_TO_FIT stands for. */
static uint64_t fitting_slice(const struct recording *recording, const struct profile_options *options,
                              bool has_wall)
{
    uint64_t first = recording->first_time, last = recording->last_time, samples = 0;
    vector_each(run, &recording->runs)
        samples += run->samples;
    uint64_t time = last - first;
    if (options->filter && options->filter->times.count && time) {
        time = sample_filter_duration(options->filter, first, last);
        samples = (uint64_t)((double)samples * (double)time / (double)(last - first));
    }
    return time_buckets_ordering_slice(MAX(time, SECOND / 8), samples,
                                       has_wall ? MAX(recording->machine->tasks.threads.count, 1) : 0);
}

void profile_add_recording(struct profile *profile, struct recording *recording,
                           const struct profile_options *options, const char *label)
{
    struct profile_options fitted = *options;
    struct wall *wall = wall_for_recording(recording, &fitted);
    if (options->time_slice == TIME_SLICE_TO_FIT)
        fitted.time_slice = fitting_slice(recording, options, wall);
    profile->time_slice = fitted.time_slice;
    if (options->with_timeline)
        profile->histogram.axis = time_axis_over(selected_time(recording, options->filter));
    struct collection collection = {
        .recording = recording, .options = &fitted, .histogram = &profile->histogram};
    CLEANUP(sample_tally_free) struct sample_tally tally = {0};
    bool skims = !recording->ordered_by_position && !recording->file.events.swapped;
    if (wall) {
        wall_keep_histogram(wall, &profile->histogram, profile_add_wall_event(profile));
        wall_read_recording(wall, recording, collect_sample, &collection, &tally);
    } else {
        tally.malformed =
            recording_skim_samples(recording, collect_sample, skims ? skim_samples : NULL, &collection);
    }

    AUTO_FREE uint32_t *events = profile_add_events(profile, &recording->file.events);
    const char *hostname = recording->file.features.hostname ?: "";
    const char *host = options->context_fields & BY_HOST ? hostname : NULL;
    AUTO_MAP struct map task_periods = {0};
    profile->wall_offset = options->wall_clock ? wall_offset_of(recording) : 0;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        if (collection.collectors[i])
            collector_forget_names(collection.collectors[i]);
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        struct collector *collector = collection.collectors[i];
        if (!collector)
            continue;
        collector_drain(collector, profile, events, host);
        sample_tally_merge(&tally, &collector->tally);
        map_each(entry, &collector->task_periods)
            map_put(&task_periods, entry->first, entry->second)->value += entry->value;
        collector_free(collector);
    }
    find_readers(profile, &recording->file.events, events, &tally);
    struct health_facts facts = recording_facts(recording, &tally);
    const struct origin *origin = &recording->machine->origin;
    struct unseen_source source = {.tasks = &recording->machine->tasks,
                                   .account = &recording->account,
                                   .records = &recording->tally,
                                   .task_periods = &task_periods,
                                   .range = {.first = origin->first_time, .last = origin->last_time}};
    add_unseen_time(profile, &facts, &source, &fitted, wall, events, host);
    if (wall) {
        wall_finish_recording(wall, profile, &facts, host);
        facts.wall_time = MAX((uint64_t)MIN(wall_active_time(wall), 0x1p63), 1);
    }
    struct health health = health_assess(&facts);
    health.stacks_unread = options->skips_stacks;
    if (wall) {
        wall_check_recording(wall, &health);
        vector_each(event, &recording->file.events.list)
            profile->events.items[events[(*event)->index]].is_hidden = wall_replaces(wall, *event);
    }
    wall_free(wall);
    health_merge(&profile->health, &health, label);
}
