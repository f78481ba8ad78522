/*
 * The counts from which health is assessed. A `record_tally` counts the records that are not samples, in any
 * order. A `sample_tally` belongs to one thread that names samples. For both, a zeroed struct is empty.
 */
#pragma once

#include "format/side_band.h"
#include "model/names/functions.h"
#include "model/stacks/stack.h"

struct event_tally {
    uint64_t lost_in_ring; /* from LOST records */
    uint64_t lost_samples; /* from LOST_SAMPLES records */
    uint64_t throttles, unthrottles;
    uint64_t throttled_time, unended_throttles; /* set by record_tally_finish */
    /*
     * For a clock event: the sum of the unfinished periods of the threads that have exited. That is the time
     * that each used after its last sample on each CPU.
     */
    uint64_t last_periods;
};

/* What READ and EXIT records say of one thread. */
struct task_time {
    int32_t pid, tid;
    uint64_t cpu_time;   /* 0 if no record gave it */
    uint64_t last_heard; /* the time of its last record */
    uint32_t endings;    /* on how many CPUs it left an unfinished period; 1 if only its exit is known */
};

struct throttle {
    uint64_t time, stream;
    uint32_t event;
    bool ends;
};

struct record_tally {
    VECTOR(struct event_tally) events;
    VECTOR(struct throttle) throttles;
    struct map throttled_since;          /* by stream and event */
    VECTOR(struct task_time) task_times; /* only if `keep_task_times` */
    struct map task_places;              /* Maps tid and pid to the index in `task_times`, plus one */
    bool keep_task_times;
    uint64_t exits_with_time; /* how many threads reported their CPU time as they exited */
    int32_t last_exited_tid;
    uint64_t malformed, truncated_aux;
};

void record_tally_add(struct record_tally *tally, const struct events *events,
                      const struct side_band *record);
/* Pairs the throttles added so far with their ends. May be called again after more records. */
void record_tally_finish(struct record_tally *tally);
void record_tally_forget_tasks(struct record_tally *tally);
void record_tally_free(struct record_tally *tally);

static inline struct event_tally record_tally_of_event(const struct record_tally *tally, size_t index)
{
    return index < tally->events.count ? tally->events.items[index] : (struct event_tally){0};
}

struct event_samples {
    uint64_t samples, period;
    uint64_t idle_period; /* the summed periods of the samples of pid 0 */
    uint64_t largest_period;
};

/* The stacks that were truncated in one function, for one cause. */
struct cut_tally {
    uint64_t samples;
    char function[]; /* a copy of its name, because a recorder frees the functions of files that are unmapped
                      */
};

struct sample_tally {
    uint64_t samples, malformed, cut_stacks;
    struct map unnamed; /* samples by object and absence */
    struct map cuts;    /* `struct cut_tally`, by the function's hash and the cause */
    VECTOR(struct event_samples) by_event;
    struct map_entry *last_unnamed; /* the entry that was counted last, or NULL */
};

/* Counts whether a sample has a name, and whether its stack is truncated. */
ALWAYS_INLINE void sample_tally_add(struct sample_tally *tally, const struct function *leaf, bool cut)
{
    tally->cut_stacks += cut;
    if (!leaf->absence)
        return;
    const struct map_entry *last = tally->last_unnamed;
    if (!last || last->first != (uintptr_t)leaf->object || last->second != leaf->absence)
        tally->last_unnamed = map_put(&tally->unnamed, (uintptr_t)leaf->object, leaf->absence);
    tally->last_unnamed->value++;
}

/* Notes where and why stacks were truncated. It does not add to `cut_stacks`. */
void sample_tally_explain_cut(struct sample_tally *tally, const struct function *outermost,
                              enum cut_cause cause, uint64_t samples);

/* Has the effect of calling sample_tally_add the given number of times. */
void sample_tally_add_many(struct sample_tally *tally, const struct function *leaf, bool cut, uint64_t count);

/* Counts samples of one event that all come from the process `pid`. */
ALWAYS_INLINE void sample_tally_count_many(struct sample_tally *tally, const struct event *event, int32_t pid,
                                           struct event_samples added)
{
    if (UNLIKELY(event->index >= tally->by_event.count))
        vector_extend(&tally->by_event, event->index + 1);
    struct event_samples *sum = &tally->by_event.items[event->index];
    tally->samples += added.samples;
    sum->samples += added.samples;
    sum->period += added.period;
    sum->idle_period += pid ? 0 : added.period;
    sum->largest_period = MAX(sum->largest_period, added.largest_period);
}

ALWAYS_INLINE void sample_tally_count(struct sample_tally *tally, const struct sample *sample)
{
    sample_tally_count_many(
        tally, sample->event, sample->pid,
        (struct event_samples){.samples = 1, .period = sample->period, .largest_period = sample->period});
}

static inline struct event_samples sample_tally_of_event(const struct sample_tally *tally, size_t index)
{
    return index < tally->by_event.count ? tally->by_event.items[index] : (struct event_samples){0};
}

/* Adds `part` to `tally` and empties it. */
void sample_tally_merge(struct sample_tally *tally, struct sample_tally *part);
void sample_tally_free(struct sample_tally *tally);

/* Records lost, as the kernel reported them, counting none twice. */
uint64_t record_tally_lost(const struct record_tally *tally, const struct sample_tally *samples,
                           const struct events *events);
