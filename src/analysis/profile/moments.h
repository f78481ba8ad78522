/* When the samples fell: their weights by slice of time, context and node. One thread at a time. */
#pragma once

#include "analysis/profile/call_tree.h"

/* The samples of one stack in one context and one slice of time. */
struct moment {
    uint64_t time;
    uint32_t node, context;
    struct weight weight;
};
typedef VECTOR(struct moment) moment_list;

enum { RECENT_MOMENTS = 1 << 12 };

/* All zeroes but `slice` is empty. Its list may hold equal moments, but only a bounded share. */
struct moment_counter {
    moment_list list;
    uint64_t slice, slice_start;
    size_t slice_first, merged_count; /* the list's length as this slice began, and after merging */
    uint32_t recent[RECENT_MOMENTS];  /* by node: a guess at its place in the list */
};

/* The length of slice that cuts a time into one or two hundred. */
uint64_t moments_fitting_slice(uint64_t time);
/* Orders them by time, context and node, and makes one of those that agree in all three. */
void moments_merge(moment_list *list);
struct moment *moment_counter_append(struct moment_counter *counter, uint32_t node, uint32_t context);

ALWAYS_INLINE void moment_counter_add(struct moment_counter *counter, uint64_t time, uint32_t node,
                                      uint32_t context, struct weight weight)
{
    if (UNLIKELY(time - counter->slice_start >= counter->slice)) {
        counter->slice_start = time - time % counter->slice;
        counter->slice_first = counter->list.count;
    }
    uint32_t guess = counter->recent[node % RECENT_MOMENTS];
    bool is_fresh = guess < counter->list.count && guess >= counter->slice_first;
    struct moment *moment = is_fresh ? &counter->list.items[guess] : NULL;
    if (!moment || moment->time != counter->slice_start || moment->node != node || moment->context != context)
        moment = moment_counter_append(counter, node, context);
    weight_add(&moment->weight, weight);
}
