/*
 * The counts behind a health account. A `record_tally` follows the records that are not samples, in any
 * order; a `sample_tally` belongs to one thread that names samples. All zeroes is empty for both.
 */
#pragma once

#include "format/side_band.h"
#include "model/functions.h"

struct event_tally {
    uint64_t lost_in_ring; /* from LOST records */
    uint64_t lost_samples; /* from LOST_SAMPLES records */
    uint64_t throttles, unthrottles;
    uint64_t throttled_time, unended_throttles; /* set by record_tally_finish */
};

struct throttle {
    uint64_t time, stream;
    uint32_t event;
    bool ends;
};

struct record_tally {
    VECTOR(struct event_tally) events;
    VECTOR(struct throttle) throttles;
    struct map throttled_since; /* by stream and event */
    struct map task_times;      /* by tid and pid, from READ records */
    bool keep_task_times;
    uint64_t malformed, truncated_aux;
};

void record_tally_add(struct record_tally *tally, const struct events *events,
                      const struct side_band *record);
/* Pairs the throttles added so far with their ends. May be called again after more records. */
void record_tally_finish(struct record_tally *tally);
/* Records lost, as the kernel reported them, counting none twice. */
uint64_t record_tally_lost(const struct record_tally *tally, const struct events *events);
void record_tally_free(struct record_tally *tally);

struct sample_tally {
    uint64_t samples, malformed, cut_stacks;
    struct map unnamed; /* samples by object and absence */
    VECTOR(uint64_t) by_event;
    struct map_entry *last_unnamed; /* the entry that was counted last, or NULL */
};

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

/* As that many calls of sample_tally_add. */
void sample_tally_add_many(struct sample_tally *tally, const struct function *leaf, bool cut, uint64_t count);

ALWAYS_INLINE void sample_tally_count(struct sample_tally *tally, const struct event *event)
{
    if (UNLIKELY(event->index >= tally->by_event.count))
        vector_extend(&tally->by_event, event->index + 1);
    tally->by_event.items[event->index]++;
    tally->samples++;
}

/* Adds `part` to `tally` and empties it. */
void sample_tally_merge(struct sample_tally *tally, struct sample_tally *part);
void sample_tally_free(struct sample_tally *tally);
