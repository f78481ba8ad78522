/* When the samples fell: their weights by slice of time, context and node. One thread at a time. */
#pragma once

#include "analysis/profile/call_tree.h"

/* The samples of one stack in one context and one slice of time. */
struct time_bucket {
    uint64_t time;
    uint32_t node, context;
    struct weight weight;
};
typedef VECTOR(struct time_bucket) time_bucket_list;

enum { RECENT_BUCKETS = 1 << 12 };

/* All zeroes but `slice` is empty. Its list may hold equal time buckets, but only a bounded share. */
struct time_bucket_counter {
    time_bucket_list list;
    uint64_t slice, slice_start;
    size_t slice_first, merged_count; /* the list's length as this slice began, and after merging */
    uint32_t recent[RECENT_BUCKETS];  /* by node: a guess at its place in the list */
};

/* The length of slice that cuts a time into one or two hundred. */
uint64_t time_buckets_fitting_slice(uint64_t time);
/* Orders them by time, context and node, and makes one of those that agree in all three. */
void time_buckets_merge(time_bucket_list *list);
struct time_bucket *time_bucket_counter_append(struct time_bucket_counter *counter, uint32_t node,
                                               uint32_t context);

ALWAYS_INLINE void time_bucket_counter_add(struct time_bucket_counter *counter, uint64_t time, uint32_t node,
                                           uint32_t context, struct weight weight)
{
    if (UNLIKELY(time - counter->slice_start >= counter->slice)) {
        counter->slice_start = time - time % counter->slice;
        counter->slice_first = counter->list.count;
    }
    uint32_t guess = counter->recent[node % RECENT_BUCKETS];
    bool is_fresh = guess < counter->list.count && guess >= counter->slice_first;
    struct time_bucket *bucket = is_fresh ? &counter->list.items[guess] : NULL;
    if (!bucket || bucket->time != counter->slice_start || bucket->node != node || bucket->context != context)
        bucket = time_bucket_counter_append(counter, node, context);
    weight_add(&bucket->weight, weight);
}
