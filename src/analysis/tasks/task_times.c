#include "analysis/tasks/task_times.h"

#include "analysis/profile/from_recording.h"
#include "base/text.h"
#include "model/health/time_balance.h"
#include "model/tasks/schedule.h"

/*
 * The run is divided into about this many slices, each of which is long enough for this many samples of a
 * busy CPU. Both were chosen by judgement, not measured.
 */
enum { WANTED_SLICES = 200, FEWEST_SAMPLES_IN_SLICE = 8 };
/*
 * If a thread's samples cover at least this share of its CPU time, the unsampled rest is assumed to be
 * distributed over time as they are. The value was chosen by judgement.
 */
#define TYPICAL_SAMPLED_SHARE 0.25

struct finding {
    struct task_times *times;
    uint64_t slice;
    cpu_uses uses; /* Until place_cpu_time has run, each `process` holds the index of a thread. */
};

/* The first event whose samples stand for CPU time, or NULL. */
static const struct event *timing_event(const struct events *events)
{
    vector_each(event, &events->list)
        if (event_time_per_sample(&(*event)->attr))
            return *event;
    return NULL;
}

/* The number of the event in the profile, or -1 if the profile has no times of its samples. */
static int64_t number_in_profile(const struct profile *profile, const struct event *event)
{
    vector_each(each, &profile->events)
        if (!each->is_hidden && profile->time_buckets.count &&
            text_equal(each->name, event->profile_name ?: event->name))
            return each - profile->events.items;
    return -1;
}

static void add_samples(struct finding *finding, const struct profile *profile, const struct event *event)
{
    struct task_times *times = finding->times;
    const struct lifetimes *lifetimes = &times->lifetimes;
    int64_t number = number_in_profile(profile, event);
    vector_each(bucket, &profile->time_buckets) {
        const struct context *context = &profile->contexts.items[bucket->context];
        if (context->event != number || !bucket->weight.samples || context->tid <= 0 || context->pid <= 0)
            continue;
        uint64_t time = attr_is_clock(&event->attr)
                            ? bucket->weight.period
                            : bucket->weight.samples * event_time_per_sample(&event->attr);
        uint32_t thread = lifetimes_need(&times->lifetimes, context->pid, context->tid,
                                         add_saturating(bucket->time, finding->slice - 1));
        vector_extend(&times->entries, lifetimes->list.count);
        times->entries.items[thread].sampled = add_saturating(times->entries.items[thread].sampled, time);
        vector_push(&finding->uses,
                    (struct cpu_use){.time = bucket->time, .cpu_time = time, .process = thread});
    }
}

static uint64_t part_of(uint64_t time, uint64_t part, uint64_t whole)
{
    return (uint64_t)((unsigned __int128)time * part / whole);
}

static bool samples_are_typical(const struct task_entry *entry)
{
    return (double)entry->sampled >= TYPICAL_SAMPLED_SHARE * (double)entry->own.running;
}

/* Spreads `cpu_time` evenly over the thread's lifetime. */
static void spread_unsampled(struct finding *finding, const struct lifetime *thread, uint64_t cpu_time)
{
    const struct lifetimes *lifetimes = &finding->times->lifetimes;
    uint64_t start = MAX(thread->start, lifetimes->first), end = MIN(thread->end, lifetimes->last);
    for (uint64_t from = start, to; from < end; from = to) {
        uint64_t slice_start = from - from % finding->slice;
        to = MIN(add_saturating(slice_start, finding->slice), end);
        vector_push(&finding->uses, (struct cpu_use){.time = slice_start,
                                                     .cpu_time = part_of(cpu_time, to - from, end - start),
                                                     .process = thread->leader});
    }
}

/*
 * Adjusts `uses` so that those of each thread add up to its CPU time. The samples alone may not, because an
 * unprivileged user can sample only a part of that time.
 */
static void place_cpu_time(struct finding *finding)
{
    const struct task_times *times = finding->times;
    vector_each(use, &finding->uses) {
        const struct task_entry *entry = &times->entries.items[use->process];
        if (!entry->is_selected)
            use->cpu_time = 0;
        else if (use->cpu_time && samples_are_typical(entry))
            use->cpu_time = part_of(entry->own.running, use->cpu_time, entry->sampled);
        use->process = times->lifetimes.list.items[use->process].leader;
    }
    for (size_t i = 0; i < times->entries.count; i++) {
        const struct task_entry *entry = &times->entries.items[i];
        if (entry->is_selected && !samples_are_typical(entry))
            spread_unsampled(finding, &times->lifetimes.list.items[i], entry->own.running - entry->sampled);
    }
}

static void add_to_process(struct task_entry *process, const struct lifetime *thread, uint32_t index,
                           struct task_states own)
{
    process->process.running = add_saturating(process->process.running, own.running);
    process->process.runnable = add_saturating(process->process.runnable, own.runnable);
    process->process.blocked = add_saturating(process->process.blocked, own.blocked);
    process->process.is_estimated |= own.is_estimated;
    process->process_has_end = thread->has_end && (process->process_has_end || !process->threads.count);
    process->process_end = MAX(process->process_end, thread->end);
    vector_push(&process->threads, index);
}

/*
 * Sets each thread's CPU time. The kernel does not report it for some threads that exit: see
 * live/account/exit_times.h. Their samples may lack the time in the kernel, so the part of the recording's
 * total that no thread accounts for is divided among them, in proportion to their samples.
 */
static void find_cpu_times(struct task_times *times, const struct account *account)
{
    const struct account_totals *totals = &account->totals;
    bool has_totals = account_has_totals(account) && !totals->is_system_wide;
    uint64_t known = 0, claims = 0;
    for (size_t i = 0; i < times->entries.count; i++) {
        const struct lifetime *thread = &times->lifetimes.list.items[i];
        struct task_entry *entry = &times->entries.items[i];
        entry->own.running = thread->has_cpu_time ? thread->cpu_time : entry->sampled;
        entry->own.is_estimated = !thread->has_cpu_time && (entry->sampled || thread->has_end || !has_totals);
        times->has_cpu_time |= thread->has_cpu_time;
        known = add_saturating(known, entry->own.running);
        claims = add_saturating(claims, entry->own.is_estimated ? MAX(entry->sampled, 1) : 0);
    }
    uint64_t rest = time_of_unreported_threads(totals, known);
    vector_each(entry, &times->entries)
        if (has_totals && entry->own.is_estimated)
            entry->own.running += part_of(rest, MAX(entry->sampled, 1), claims);
}

/* If every context switch was recorded, takes the running, runnable and blocked times from the schedule. */
static void find_states(struct task_times *times, const struct recording *recording)
{
    CLEANUP(schedule_decoder_free) struct schedule_decoder decoder;
    schedule_decoder_init(&decoder, &recording->file.events, recording->tracepoints);
    if (!schedule_decoder_sees_switches(&decoder))
        return;
    CLEANUP(schedule_free) struct schedule schedule = {.decoder = &decoder};
    schedule_read_recording(&schedule, recording, NULL);
    vector_each(each, &schedule.threads) {
        const struct scheduled_thread *thread = *each;
        if (thread->pid <= 0 || thread->tid <= 0)
            continue;
        uint32_t index = lifetimes_need(&times->lifetimes, thread->pid, thread->tid, thread->start);
        vector_extend(&times->entries, times->lifetimes.list.count);
        struct task_states *own = &times->entries.items[index].own;
        own->running += scheduled_thread_time(thread, STATE_RUNNING);
        own->runnable += scheduled_thread_time(thread, STATE_RUNNABLE);
        own->blocked += scheduled_thread_time(thread, STATE_BLOCKED);
        times->has_states = times->has_cpu_time = true;
    }
}

/* Applies the filter. In a system-wide recording, threads that did nothing are left out too. */
static void select_threads(struct task_times *times, const struct recording *recording,
                           const struct sample_filter *filter)
{
    bool lists_idle = account_has_totals(&recording->account) && !recording->account.totals.is_system_wide;
    for (uint32_t i = 0; i < times->entries.count; i++) {
        const struct lifetime *thread = &times->lifetimes.list.items[i];
        struct task_entry *entry = &times->entries.items[i];
        entry->is_selected = (lists_idle || entry->own.running || thread->has_start || thread->has_end) &&
                             sample_filter_passes_task(filter, thread->pid, thread->tid, thread->name ?: "");
        if (entry->is_selected)
            add_to_process(&times->entries.items[thread->leader], thread, i, entry->own);
    }
}

/*
 * Builds the tree of processes. A process whose parent is not selected is a root. It uses a loop instead of
 * recursion, because a chain of forks can be very long.
 */
static void build_tree(struct task_times *times)
{
    AUTO_VECTOR VECTOR(struct tree_row) waiting = {0};
    for (uint32_t i = (uint32_t)times->entries.count; i--;) {
        uint32_t parent = times->lifetimes.list.items[i].parent;
        if (!times->entries.items[i].threads.count)
            continue;
        if (parent != NO_LIFETIME && times->entries.items[parent].threads.count)
            vector_push(&times->entries.items[parent].children, i);
        else
            vector_push(&waiting, (struct tree_row){.leader = i});
    }
    while (waiting.count) {
        struct tree_row row = *vector_push(&times->tree, waiting.items[--waiting.count]);
        vector_each(child, &times->entries.items[row.leader].children)
            vector_push(&waiting, (struct tree_row){.leader = *child, .depth = row.depth + 1});
    }
}

/* Finds all but the phases. `event` is the timing event or NULL, and `profile` has all its samples. */
static void find_tree(struct finding *finding, const struct recording *recording,
                      const struct profile *profile, const struct event *event,
                      const struct sample_filter *filter)
{
    struct task_times *times = finding->times;
    vector_extend(&times->entries, times->lifetimes.list.count);
    if (event)
        add_samples(finding, profile, event);
    times->has_cpu_time = event;
    find_states(times, recording);
    if (!times->has_states)
        find_cpu_times(times, &recording->account);
    select_threads(times, recording, filter);
    build_tree(times);
}

void task_times_find(struct task_times *times, struct recording *recording,
                     const struct sample_filter *filter)
{
    *times = (struct task_times){0};
    struct lifetimes *lifetimes = &times->lifetimes;
    lifetimes_read(lifetimes, recording);
    const struct event *event = timing_event(&recording->file.events);
    uint64_t interval = event ? MIN(event_time_per_sample(&event->attr), UINT32_MAX) : 1;
    struct finding finding = {.times = times,
                              .slice = MAX((lifetimes->last - lifetimes->first) / WANTED_SLICES,
                                           FEWEST_SAMPLES_IN_SLICE * interval)};

    CLEANUP(profile_free) struct profile profile;
    profile_init(&profile, SAME_FUNCTION);
    profile_add_recording(&profile, recording,
                          &(struct profile_options){.context_fields = BY_PID | BY_TID,
                                                    .time_slice = finding.slice,
                                                    .leaf_only = true,
                                                    .skips_stacks = true,
                                                    .no_inlines = true},
                          NULL);
    SWAP(times->health, profile.health);
    find_tree(&finding, recording, &profile, event, filter);
    if (event) {
        place_cpu_time(&finding);
        phases_find(&times->phases, &finding.uses, lifetimes->first, lifetimes->last, finding.slice);
    }
    vector_free(&finding.uses);
}

void task_times_find_tree(struct task_times *times, struct recording *recording,
                          const struct profile *profile, const struct sample_filter *filter)
{
    const struct event *event = timing_event(&recording->file.events);
    if (!sample_filter_is_empty(filter) || (event && number_in_profile(profile, event) < 0))
        return task_times_find(times, recording, filter);
    *times = (struct task_times){0};
    lifetimes_read(&times->lifetimes, recording);
    struct finding finding = {.times = times, .slice = profile->time_slice};
    find_tree(&finding, recording, profile, event, filter);
    vector_free(&finding.uses);
}

void task_times_free(struct task_times *times)
{
    vector_each(entry, &times->entries) {
        vector_free(&entry->threads);
        vector_free(&entry->children);
    }
    vector_free(&times->entries);
    vector_free(&times->tree);
    vector_free(&times->phases);
    lifetimes_free(&times->lifetimes);
    health_free(&times->health);
}
