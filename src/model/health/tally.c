#include "model/health/tally.h"

#include "base/sort.h"

/* Keeps the work for each record small in a file with thousands of events. */
enum { MOST_CLOCKS_SEARCHED = 64 };

static struct event_tally *tally_of(struct record_tally *tally, uint32_t event)
{
    vector_extend(&tally->events, event + 1);
    return &tally->events.items[event];
}

/* NULL unless the tally keeps task times. */
static struct task_time *task_of(struct record_tally *tally, const struct side_band *record)
{
    if (!tally->keep_task_times)
        return NULL;
    struct map_entry *place = map_put(&tally->task_places, (uint32_t)record->tid, (uint32_t)record->pid);
    if (!place->value) {
        vector_push(&tally->task_times, (struct task_time){.pid = record->pid, .tid = record->tid});
        place->value = tally->task_times.count;
    }
    struct task_time *task = &tally->task_times.items[place->value - 1];
    task->last_heard = MAX(task->last_heard, record->time);
    return task;
}

/*
 * A thread that exits reports its time on each CPU. A record without an enabled time is from a thread that is
 * still running.
 */
static void add_task_time(struct record_tally *tally, const struct events *events,
                          const struct side_band *record)
{
    uint64_t time = record->counters.running;
    bool has_ended = record->counters.enabled != 0;
    /* Where an exit has a record for each CPU, they follow each other. */
    tally->exits_with_time += has_ended && record->tid != tally->last_exited_tid;
    tally->last_exited_tid = has_ended ? record->tid : tally->last_exited_tid;
    struct task_time *task = task_of(tally, record);
    if (task) {
        task->endings = (task->cpu_time ? task->endings : 0) + has_ended;
        task->cpu_time += time;
    }
    for (size_t i = 0; has_ended && i < MIN(events->list.count, MOST_CLOCKS_SEARCHED); i++)
        if (events->list.items[i]->timer_period)
            tally_of(tally, (uint32_t)i)->last_periods += time % events->list.items[i]->timer_period;
}

void record_tally_add(struct record_tally *tally, const struct events *events, const struct side_band *record)
{
    uint32_t event = (events_by_id(events, record->id) ?: record->event)->index;
    switch (record->type) {
    case PERF_RECORD_LOST:
        tally_of(tally, event)->lost_in_ring += record->lost;
        break;
    case PERF_RECORD_LOST_SAMPLES:
        if (!(record->misc & MISC_LOST_BY_FILTER))
            tally_of(tally, event)->lost_samples += record->lost;
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        vector_push(&tally->throttles, (struct throttle){.time = record->time,
                                                         .stream = record->stream_id,
                                                         .event = event,
                                                         .ends = record->type == PERF_RECORD_UNTHROTTLE});
        break;
    case PERF_RECORD_READ:
        if (event == 0 && record->counters.running)
            add_task_time(tally, events, record);
        break;
    case PERF_RECORD_EXIT: {
        struct task_time *task = task_of(tally, record);
        if (task)
            task->endings = MAX(task->endings, 1);
        break;
    }
    case PERF_RECORD_AUX:
        tally->truncated_aux += record->aux.flags & PERF_AUX_FLAG_TRUNCATED;
        break;
    default:
        break;
    }
}

void record_tally_finish(struct record_tally *tally)
{
    vector_sort_by_key(&tally->throttles, time);
    vector_each(throttle, &tally->throttles) {
        struct event_tally *event = tally_of(tally, throttle->event);
        uint64_t since = map_get(&tally->throttled_since, throttle->stream, throttle->event);
        *(throttle->ends ? &event->unthrottles : &event->throttles) += 1;
        if (!throttle->ends && !since) {
            map_put(&tally->throttled_since, throttle->stream, throttle->event)->value =
                MAX(throttle->time, 1);
            event->unended_throttles++;
        } else if (throttle->ends && since) {
            map_remove(&tally->throttled_since, throttle->stream, throttle->event);
            event->throttled_time += subtract_saturating(throttle->time, since);
            event->unended_throttles--;
        }
    }
    tally->throttles.count = 0;
}

/* The periods that late timers missed, and that the kernel added to their next samples. */
static uint64_t count_missed_periods(const struct sample_tally *samples, const struct events *events)
{
    uint64_t missed = 0;
    vector_each(each, &events->list) {
        const struct event *event = *each;
        struct event_samples sampled = sample_tally_of_event(samples, event->index);
        /* In a group with :S, a sample's period is the increase of its counter. */
        if (event->timer_period && !(event->attr.sample_type & PERF_SAMPLE_READ))
            missed += subtract_saturating(sampled.period / event->timer_period, sampled.samples);
    }
    return missed;
}

uint64_t record_tally_lost(const struct record_tally *tally, const struct sample_tally *samples,
                           const struct events *events)
{
    uint64_t in_ring = 0, restated = 0, by_hardware = 0;
    for (size_t i = 0; i < tally->events.count; i++) {
        in_ring += tally->events.items[i].lost_in_ring;
        /* perf ends a file with each event's total of what its rings lost, as LOST_SAMPLES. */
        bool restates = events->list.items[i]->attr.read_format & READ_FORMAT_LOST;
        *(restates ? &restated : &by_hardware) += tally->events.items[i].lost_samples;
    }
    /* The kernel counts those periods as lost samples too, but no ring was full and no time is missing. */
    return subtract_saturating(MAX(in_ring, restated), count_missed_periods(samples, events)) + by_hardware;
}

void record_tally_forget_tasks(struct record_tally *tally)
{
    vector_free(&tally->task_times);
    map_free(&tally->task_places);
}

void record_tally_free(struct record_tally *tally)
{
    vector_free(&tally->events);
    vector_free(&tally->throttles);
    map_free(&tally->throttled_since);
    record_tally_forget_tasks(tally);
    *tally = (struct record_tally){0};
}

void sample_tally_add_many(struct sample_tally *tally, const struct function *leaf, bool cut, uint64_t count)
{
    if (!count)
        return;
    sample_tally_add(tally, leaf, false);
    tally->cut_stacks += cut ? count : 0;
    if (leaf->absence)
        tally->last_unnamed->value += count - 1;
}

ALWAYS_INLINE struct cut_tally *cut_tally_of(struct sample_tally *tally, uint64_t hash, uint64_t cause,
                                             const char *name)
{
    struct map_entry *entry = map_put(&tally->cuts, hash, cause);
    if (UNLIKELY(!entry->pointer)) {
        size_t size = strlen(name) + 1;
        struct cut_tally *cut = entry->pointer = memory_new(1, sizeof *cut + size);
        memcpy(cut->function, name, size);
    }
    return entry->pointer;
}

void sample_tally_explain_cut(struct sample_tally *tally, const struct function *outermost,
                              enum cut_cause cause, uint64_t samples)
{
    /* Nothing says which addresses of unlisted JIT code belong to one function. */
    if (UNLIKELY(outermost->absence) && outermost->object->jit)
        cut_tally_of(tally, 0, cause, "[JIT]")->samples += samples;
    else
        cut_tally_of(tally, outermost->hash, cause, outermost->name)->samples += samples;
}

void sample_tally_merge(struct sample_tally *tally, struct sample_tally *part)
{
    tally->last_unnamed = NULL;
    tally->samples += part->samples;
    tally->malformed += part->malformed;
    tally->cut_stacks += part->cut_stacks;
    map_move_counts(&tally->unnamed, &part->unnamed);
    map_each(entry, &part->cuts) {
        const struct cut_tally *cut = entry->pointer;
        cut_tally_of(tally, entry->first, entry->second, cut->function)->samples += cut->samples;
    }
    vector_extend(&tally->by_event, part->by_event.count);
    for (size_t i = 0; i < part->by_event.count; i++) {
        struct event_samples *sum = &tally->by_event.items[i], added = part->by_event.items[i];
        sum->samples += added.samples;
        sum->period += added.period;
        sum->idle_period += added.idle_period;
        sum->largest_period = MAX(sum->largest_period, added.largest_period);
    }
    sample_tally_free(part);
}

void sample_tally_free(struct sample_tally *tally)
{
    map_free(&tally->unnamed);
    map_each(entry, &tally->cuts)
        free(entry->pointer);
    map_free(&tally->cuts);
    vector_free(&tally->by_event);
    *tally = (struct sample_tally){0};
}
