/*
 * Records when the samples fell, for timelines and exports: their weights by slice of time, context and node.
 * It is not thread-safe.
 */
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

/*
 * Adds samples to buckets. To start, zero it and set `slice`. Its list may hold duplicates, but they are
 * merged whenever a long list has doubled.
 */
struct time_bucket_counter {
    time_bucket_list list;
    uint64_t slice;                  /* the length of a slice */
    uint64_t slice_start;            /* the time at which the current slice began */
    size_t slice_first;              /* the list's length at that time */
    size_t merged_count;             /* its length after it was last merged */
    uint32_t recent[RECENT_BUCKETS]; /* a cache from a node to its latest bucket */
};

/* A length of slice that divides `time` into one or two hundred slices. */
uint64_t time_buckets_fitting_slice(uint64_t time);
/*
 * Returns a shorter length of slice, which preserves the order of single samples unless there are very many.
 * For wall time, pass the number of threads as `waiting_threads`, since each has a bucket in every slice.
 * Otherwise pass 0.
 */
uint64_t time_buckets_ordering_slice(uint64_t time, uint64_t samples, uint64_t waiting_threads);
/* Sorts the buckets by time, context and node, and merges those that agree in all three. */
void time_buckets_merge(time_bucket_list *list);
/* The slow path of time_bucket_counter_add. */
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
