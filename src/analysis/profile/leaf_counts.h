/*
 * Counts the samples at each sampled instruction, while a profile is collected. hot_code.h turns the counts
 * into functions that can be annotated. A zeroed struct is empty.
 */
#pragma once

#include "analysis/profile/call_tree.h"
#include "base/workers.h"
#include "model/names/namer.h"

struct counted_leaf {
    uint64_t offset; /* into the function */
    uint32_t function_id;
    uint32_t event; /* the event's `profile_index` */
    struct weight weight;
};

/* The part of one worker thread. */
struct leaf_counter {
    VECTOR(struct counted_leaf) leaves;
    struct map indexes; /* Maps a function, an event and an offset to the index in `leaves`, plus one. */
};

struct leaf_counts {
    struct leaf_counter counters[MOST_WORKERS];
    u64_vector unseen_periods; /* The time that gave no samples, by event and in that event's unit. */
};

ALWAYS_INLINE void leaf_counter_add(struct leaf_counter *counter, const struct event *event,
                                    const struct function *function, uint64_t offset, uint64_t period)
{
    struct map_entry *entry =
        map_put(&counter->indexes, (uint64_t)function->id << 32 | event->profile_index, offset);
    if (UNLIKELY(!entry->value)) {
        vector_push(&counter->leaves, (struct counted_leaf){.offset = offset,
                                                            .function_id = function->id,
                                                            .event = event->profile_index});
        entry->value = counter->leaves.count;
    }
    weight_add(&counter->leaves.items[entry->value - 1].weight,
               (struct weight){.samples = 1, .period = period});
}

static inline void leaf_counts_free(struct leaf_counts *counts)
{
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        vector_free(&counts->counters[i].leaves);
        map_free(&counts->counters[i].indexes);
    }
    vector_free(&counts->unseen_periods);
}
