/* Adds up the threads' intervals and CPU samples in the entries of wall_ledger.h. */
#include "analysis/waits/missed_waits.h"
#include "analysis/waits/wall_ledger.h"

#include <stdio.h>

/*
 * Polls are irregular, so even waits longer than the poll interval are sometimes missed. Each polled wait
 * therefore gets this share of its length as extra weight. The value was chosen by judgement.
 */
#define UNEXPECTED_MISSES 0.1
/*
 * An interval is divided among at most this many slices of a timeline. The value was chosen by judgement, and
 * bounds the work for a damaged file.
 */
enum { MOST_PIECES = 4096 };

static struct wall_thread *new_thread(struct wall *wall, int32_t pid, int32_t tid)
{
    struct wall_thread *thread = NEW(struct wall_thread);
    *thread = (struct wall_thread){.pid = pid, .tid = tid};
    return *vector_push(&wall->threads, thread);
}

static struct wall_thread *thread_of(struct wall *wall, struct scheduled_thread *scheduled)
{
    if (UNLIKELY(!scheduled->data)) {
        struct wall_thread *thread = scheduled->data = new_thread(wall, scheduled->pid, scheduled->tid);
        thread->scheduled = scheduled;
    }
    return scheduled->data;
}

static const char *name_of_task(struct wall *wall, const struct task *task)
{
    char number[sizeof ":-2147483648"];
    if (!task->name)
        snprintf(number, sizeof number, ":%d", task->tid);
    return strings_add(&wall->stacks.tree.strings, task->name ?: number);
}

static const char *name_at(struct wall *wall, struct wall_thread *thread, uint64_t time)
{
    if (UNLIKELY(!thread->name || time < thread->named_from || time > thread->named_until)) {
        struct task task = tasks_find(&wall->setup.machine->tasks, thread->pid, thread->tid, time);
        thread->name = name_of_task(wall, &task);
        thread->named_from = task.from;
        thread->named_until = task.until;
    }
    return thread->name;
}

static const char *name_of_waker(struct wall *wall, const struct thread_interval *interval)
{
    if (interval->waker == WAKER_UNKNOWN || !(wall->context_fields & BY_WAKER))
        return NULL;
    if (interval->waker == WAKER_INTERRUPT)
        return "[interrupt]";
    struct task task =
        tasks_find(&wall->setup.machine->tasks, interval->waker_pid, interval->waker, interval->end);
    return name_of_task(wall, &task);
}

static struct wall_entry *find_entry(struct wall *wall, const struct entry_key *key)
{
    struct map_entry unmerged = {0}, *known = &unmerged;
    if (!wall_is_exact_timeline(wall)) {
        uint64_t place = hash_pair((uintptr_t)key->thread, (uintptr_t)key->name) ^
                         hash_pair(key->time, (uintptr_t)key->waker);
        uint64_t what = (uint64_t)key->stack << 32 |
                        (((uint32_t)key->cpu * ENTRY_KINDS + key->kind) * STRATA + key->stratum);
        known = map_put(&wall->entry_by_key, place, what);
    }
    if (!known->value) {
        vector_push(&wall->entries, (struct wall_entry){.key = *key, .previous = key->thread->last_entry});
        known->value = key->thread->last_entry = (uint32_t)wall->entries.count;
    }
    return &wall->entries.items[known->value - 1];
}

/* A stretch of one thread's time. If it is divided, each part gets its share of the figures. */
struct stretch {
    struct entry_key key;
    uint64_t start, end;
    uint64_t samples; /* It is 1 for a CPU sample, which has no length. */
    uint64_t amount;
    double missed, weight; /* These two are as in struct wall_entry. */
    /* It is a wait whose wake-up was not recorded, so it includes a wake-up delay. */
    bool can_hold_delay;
};

static void add_part(struct wall *wall, struct stretch *stretch, uint64_t start, uint64_t end)
{
    uint64_t slice = wall->setup.options->time_slice, length = stretch->end - stretch->start;
    double share = end - start == length ? 1 : (double)(end - start) / (double)length;
    stretch->key.time = slice ? start - start % slice : 0;
    struct wall_entry *entry = find_entry(wall, &stretch->key);
    entry->samples += stretch->samples;
    if (stretch->amount == length)
        entry->amount += end - start;
    else
        entry->amount += share < 1 ? (uint64_t)((double)stretch->amount * share) : stretch->amount;
    entry->missed += stretch->missed * share;
    entry->weight += stretch->weight * share;
    entry->waits_without_wake_up += stretch->can_hold_delay ? share : 0;
    for (size_t i = 0; stretch->can_hold_delay && i < DELAY_CAPS; i++)
        entry->room_for_delay[i] += MIN((double)length, delay_caps[i]) * share;
}

void wall_keep_histogram(struct wall *wall, struct time_histogram *histogram, uint32_t event)
{
    wall->histogram = histogram;
    wall->event_in_histogram = event;
}

static void add_in_slices(struct wall *wall, struct stretch *stretch, uint64_t start, uint64_t end)
{
    if (wall->histogram && stretch->key.kind == ENTRY_SAMPLED)
        time_histogram_add(wall->histogram, wall->event_in_histogram, start, stretch->amount);
    uint64_t slice = wall->setup.options->time_slice;
    uint64_t step = slice > 1 ? slice * ((end - start) / slice / MOST_PIECES + 1) : 0;
    for (uint64_t next; step && (next = add_saturating(start - start % slice, step)) < end; start = next)
        add_part(wall, stretch, start, next);
    add_part(wall, stretch, start, end);
}

static void add_stretch(struct wall *wall, struct stretch *stretch)
{
    const struct profile_options *options = wall->setup.options;
    const struct sample_filter *filter = options->filter;
    struct entry_key *key = &stretch->key;
    /*
     * If an interval ends in an exec, the thread may already have its new name at the last moment. So the
     * name is looked up just before the end.
     */
    key->name = name_at(wall, key->thread, stretch->end - (stretch->end > stretch->start));
    if (filter && (!sample_filter_passes_task(filter, key->thread->pid, key->thread->tid, key->name) ||
                   (filter->cpus.count && !int_vector_has(&filter->cpus, key->cpu))))
        return;
    key->cpu = wall->context_fields & BY_CPU ? key->cpu : 0;
    if (!filter || !filter->times.count)
        return add_in_slices(wall, stretch, stretch->start, stretch->end);
    if (stretch->start == stretch->end && sample_filter_passes_time(filter, stretch->start))
        return add_in_slices(wall, stretch, stretch->start, stretch->end);
    for (struct time_range part = {.last = stretch->start};
         sample_filter_next_part(filter, part.last, stretch->end, &part);)
        add_in_slices(wall, stretch, part.first, part.last);
}

static void add_time(struct wall *wall, struct entry_key key, uint64_t start, uint64_t end)
{
    if (end > start)
        add_stretch(wall, &(struct stretch){.key = key, .start = start, .end = end, .amount = end - start});
}

/*
 * In an exact timeline, a sample is shown from the end of the sample before, or from the start of the
 * interval, up to its own time. A part of the interval that is far from any sample is shown as not sampled.
 */
static void show_running(struct wall *wall, struct wall_thread *thread, uint64_t start, uint64_t end,
                         int32_t cpu, bool ends_in_sample)
{
    struct entry_key key = {.thread = thread, .cpu = cpu, .kind = ENTRY_RUNNING};
    start = MAX(start, thread->shown_until);
    uint64_t covered = MIN(subtract_saturating(end, start), 2 * thread->sample_length);
    uint64_t from = ends_in_sample ? end - covered : start;
    add_time(wall, key, start, from);
    add_time(wall, key, from + covered, end);
    key.stack = thread->running_stack;
    add_time(wall, key, from, from + covered);
    thread->shown_until = MAX(thread->shown_until, end);
}

/* Sets how much uncaught time a caught wait of this length represents. */
static void weigh_catch(const struct wall_thread *thread, uint64_t length, struct stretch *stretch)
{
    stretch->missed = (double)missed_beside_catch(length, thread->poll_interval) +
                      (double)subtract_saturating(thread->switches, 1) * (double)length;
    stretch->weight = stretch->missed + (thread->poll_interval ? UNEXPECTED_MISSES * (double)length : 0);
}

static void add_blocked(struct wall *wall, struct wall_thread *thread, const struct thread_interval *interval)
{
    uint64_t length = interval->end - interval->start, whole = interval->end - interval->entered;
    struct stretch stretch = {.key = {.thread = thread,
                                      .waker = name_of_waker(wall, interval),
                                      .stack = thread->stack,
                                      .cpu = interval->cpu,
                                      .kind = interval->is_upper_bound ? ENTRY_AT_MOST : ENTRY_BLOCKED},
                              .start = interval->start,
                              .end = interval->end,
                              .amount = length,
                              .can_hold_delay = interval->waker == WAKER_UNKNOWN && !interval->is_unfinished};
    bool estimates = !wall_is_exact_timeline(wall);
    stretch.can_hold_delay &= estimates;
    if (estimates && thread->stack == NO_STACK && !interval->is_upper_bound &&
        missed_wait_is_pooled(whole, wall->poll_interval))
        stretch.key.kind = ENTRY_POOLED;
    if (estimates && thread->stack != NO_STACK && !interval->is_unfinished)
        weigh_catch(thread, whole, &stretch);
    if (stretch.key.kind == ENTRY_POOLED || stretch.weight > 0)
        stretch.key.stratum = MIN(63 - (uint32_t)__builtin_clzll(whole | 1), STRATA - 1);
    thread->waits_without_wake_up += stretch.can_hold_delay;
    if (length > thread->longest_wait) {
        thread->longest_wait = length;
        thread->longest_wait_stack = thread->stack;
        thread->longest_wait_is_unfinished = interval->is_unfinished;
    }
    wall->totals.has_wake_ups |= interval->waker != WAKER_UNKNOWN;
    if (length)
        add_stretch(wall, &stretch);
}

static void add_interval(void *context, struct scheduled_thread *scheduled,
                         const struct thread_interval *interval)
{
    struct wall *wall = context;
    struct wall_thread *thread = thread_of(wall, scheduled);
    struct entry_key key = {.thread = thread, .cpu = interval->cpu};
    switch (interval->state) {
    case STATE_RUNNING:
        key.kind = ENTRY_RUNNING;
        if (wall_is_exact_timeline(wall))
            show_running(wall, thread, interval->start, interval->end, interval->cpu, false);
        else
            add_time(wall, key, interval->start, interval->end);
        thread->running_stack = NO_STACK;
        /* A sample of a switch comes before the switch record, so its stack is kept for the next interval. */
        return;
    case STATE_RUNNABLE:
        key.kind = ENTRY_RUNNABLE;
        key.stack = thread->stack;
        add_time(wall, key, interval->start, interval->end);
        break;
    case STATE_BLOCKED:
        add_blocked(wall, thread, interval);
        break;
    default:
        key.kind = ENTRY_UNKNOWN;
        add_time(wall, key, interval->start, interval->end);
    }
    if (interval->next == STATE_RUNNING || interval->next == STATE_UNKNOWN)
        thread->stack = NO_STACK;
}

static void add_cpu_sample(struct wall *wall, struct wall_thread *thread, const struct wall_record *record,
                           uint32_t stack)
{
    const struct schedule_event *event = &record->event;
    const struct perf_event_attr *attr = &wall->cpu_event->attr;
    const struct scheduled_thread *scheduled = thread->scheduled;
    if (!wall_is_exact_timeline(wall))
        return add_stretch(
            wall, &(struct stretch){
                      .key = {.thread = thread, .stack = stack, .cpu = event->cpu, .kind = ENTRY_SAMPLED},
                      .start = event->time,
                      .end = event->time,
                      .samples = 1,
                      .amount = record->period});
    if (scheduled && scheduled->current.state != STATE_RUNNING)
        return;
    thread->running_stack = stack;
    thread->sample_length = attr_is_clock(attr) ? record->period : event_time_per_sample(attr) ?: MILLISECOND;
    uint64_t start =
        scheduled ? scheduled->current.start : subtract_saturating(event->time, thread->sample_length);
    show_running(wall, thread, start, event->time, event->cpu, true);
}

/* A sample of perf's --off-cpu is either one wait that has just ended, or the total of a stack. */
static void add_off_cpu_sample(struct wall *wall, struct wall_thread *thread,
                               const struct wall_record *record, uint32_t stack)
{
    uint64_t time = record->event.time;
    struct stretch stretch = {.key = {.thread = thread, .stack = stack, .cpu = NO_CPU, .kind = ENTRY_BLOCKED},
                              .start = subtract_saturating(time, record->period),
                              .end = time,
                              .amount = record->period};
    if (time >= FIRST_OFF_CPU_TOTAL_TIME) {
        stretch.start = wall->range.first;
        stretch.end = wall->range.last;
        wall->totals.has_times_missing = true;
    }
    add_stretch(wall, &stretch);
}

static void add_unscheduled(struct wall *wall, struct wall_reader *reader, const struct wall_record *record)
{
    const struct schedule_event *event = &record->event;
    if (record->role != ROLE_CPU_TIME && record->role != ROLE_OFF_CPU)
        return;
    struct map_entry *entry = map_put(&wall->unscheduled_threads, (uint32_t)event->pid, (uint32_t)event->tid);
    entry->pointer = entry->pointer ?: new_thread(wall, event->pid, event->tid);
    struct wall_thread *thread = entry->pointer;
    uint32_t stack = wall_stacks_add(&wall->stacks, reader, record);
    if (record->role == ROLE_CPU_TIME)
        add_cpu_sample(wall, thread, record, stack);
    else
        add_off_cpu_sample(wall, thread, record, stack);
}

void wall_apply(struct wall *wall, struct wall_reader *reader, const struct wall_record *record)
{
    if (UNLIKELY(!wall->has_schedule))
        return add_unscheduled(wall, reader, record);
    const struct schedule_event *event = &record->event;
    struct scheduled_thread *scheduled = schedule_add(&wall->schedule, event);
    if (record->role == ROLE_SWITCH_SAMPLE)
        scheduled = schedule_find(&wall->schedule, event->tid);
    if (!scheduled || scheduled->end)
        return;
    struct wall_thread *thread = thread_of(wall, scheduled);
    if (event->kind == SCHEDULE_RENAME || event->kind == SCHEDULE_EXEC)
        thread->name = NULL;
    if (record->role == ROLE_OTHER)
        return;
    if (record->role == ROLE_CPU_TIME)
        return add_cpu_sample(wall, thread, record, wall_stacks_add(&wall->stacks, reader, record));
    bool is_polled = record->role == ROLE_WAIT;
    if (is_polled && scheduled->current.state == STATE_RUNNING)
        return;
    thread->stack = wall_stacks_add(&wall->stacks, reader, record);
    thread->poll_interval = is_polled ? record->period : 0;
    thread->switches = is_polled ? 1 : record->period;
    wall->poll_interval = thread->poll_interval;
}

static const struct event *find_cpu_event(const struct wall *wall)
{
    vector_each(event, &wall->setup.events->list)
        if (schedule_role_of(&wall->decoder, *event) == ROLE_CPU_TIME)
            return wall->setup.events->list.items[(*event)->profile_index];
    return NULL;
}

static bool has_wait_stacks(const struct wall *wall)
{
    vector_each(event, &wall->setup.events->list) {
        enum schedule_role role = schedule_role_of(&wall->decoder, *event);
        bool is_switch = role == ROLE_TRACED_SWITCH || role == ROLE_SWITCH_SAMPLE;
        if (role == ROLE_WAIT || role == ROLE_OFF_CPU || (is_switch && attr_has_stacks(&(*event)->attr)))
            return true;
    }
    return false;
}

struct wall *wall_new(const struct wall_setup *setup)
{
    struct wall *wall = NEW(struct wall);
    wall->setup = *setup;
    wall->context_fields = setup->options->context_fields | setup->options->wall_fields;
    schedule_decoder_init(&wall->decoder, setup->events, setup->tracepoints);
    wall->cpu_event = find_cpu_event(wall);
    wall->has_schedule = !wall->decoder.has_role[ROLE_OFF_CPU];
    wall->has_wait_stacks = has_wait_stacks(wall);
    wall->schedule = (struct schedule){.decoder = &wall->decoder, .visit = add_interval, .context = wall};
    wall_stacks_init(&wall->stacks);
    return wall;
}

void wall_free(struct wall *wall)
{
    if (!wall)
        return;
    for (size_t i = 0; i < MOST_WORKERS; i++)
        wall_reader_free(wall->readers[i]);
    vector_each(thread, &wall->threads)
        free(*thread);
    vector_free(&wall->threads);
    map_free(&wall->unscheduled_threads);
    vector_free(&wall->entries);
    map_free(&wall->entry_by_key);
    wall_stacks_free(&wall->stacks);
    schedule_free(&wall->schedule);
    schedule_decoder_free(&wall->decoder);
    free(wall);
}
