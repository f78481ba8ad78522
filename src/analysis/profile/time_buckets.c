#include "analysis/profile/time_buckets.h"

#include "base/sort.h"

/*
 * Estimates of how many slices a timeline can show, and of when a list is long enough to be worth merging.
 */
enum { MOST_FITTED_SLICES = 240, FEWEST_TO_MERGE = 1 << 19 };

/*
 * The limits of a page that shows the order of the samples. The kernel's timers sample at most every 10 us,
 * and ORDERED_SLICE is the next power of two. A bucket takes about 8 bytes of the page, so
 * MOST_ORDERED_BUCKETS take 2 MB. The two numbers of slices were chosen by judgement: analysis/waits divides
 * a wait into at most 4,096 pieces.
 */
enum {
    ORDERED_SLICE = 1 << 14,
    MOST_ORDERED_BUCKETS = 1 << 18,
    SLICES_OF_MANY = 1000,
    MOST_WALL_SLICES = 4000
};

/* The length is a power of two, which leaves the radix sort few bits to look at. */
static uint64_t slice_for(uint64_t time, uint64_t most_slices)
{
    uint64_t slice = 1;
    while (time / slice >= most_slices - 1)
        slice *= 2;
    return slice;
}

uint64_t time_buckets_fitting_slice(uint64_t time)
{
    return slice_for(time, MOST_FITTED_SLICES);
}

uint64_t time_buckets_ordering_slice(uint64_t time, uint64_t samples, uint64_t waiting_threads)
{
    uint64_t slices = samples <= MOST_ORDERED_BUCKETS ? UINT64_MAX : SLICES_OF_MANY;
    if (waiting_threads)
        slices = MIN(MIN(slices, MOST_WALL_SLICES), MOST_ORDERED_BUCKETS / waiting_threads);
    return MAX(slice_for(time, MAX(slices, MOST_FITTED_SLICES)), ORDERED_SLICE);
}

/*
 * Merges the buckets of one slice, writes the result at `kept`, and returns the end of what it wrote. During
 * the merge, each bucket's `time` holds its sort key.
 */
static struct time_bucket *merge_slice(struct time_bucket *first, struct time_bucket *end,
                                       struct time_bucket *kept)
{
    uint64_t time = first->time;
    for (struct time_bucket *each = first; each < end; each++)
        each->time = (uint64_t)each->context << 32 | each->node;
    sort_by_key(first, (size_t)(end - first), time);
    for (const struct time_bucket *each = first; each < end; each++) {
        if (each > first && kept[-1].node == each->node && kept[-1].context == each->context)
            weight_add(&kept[-1].weight, each->weight);
        else
            *kept++ = (struct time_bucket){
                .time = time, .node = each->node, .context = each->context, .weight = each->weight};
    }
    return kept;
}

void time_buckets_merge(time_bucket_list *list)
{
    if (!list->count)
        return;
    vector_sort_by_key(list, time);
    struct time_bucket *kept = list->items, *last = vector_last(list);
    for (struct time_bucket *first = kept, *end = first; first <= last; first = end) {
        while (end <= last && end->time == first->time)
            end++;
        kept = merge_slice(first, end, kept);
    }
    list->count = (size_t)(kept - list->items);
}

struct time_bucket *time_bucket_counter_append(struct time_bucket_counter *counter, uint32_t node,
                                               uint32_t context)
{
    if (counter->slice > 1 && counter->list.count >= MAX(2 * counter->merged_count, FEWEST_TO_MERGE)) {
        time_buckets_merge(&counter->list);
        counter->slice_first = counter->merged_count = counter->list.count;
    }
    counter->recent[node % RECENT_BUCKETS] = (uint32_t)counter->list.count;
    return vector_push(&counter->list,
                       (struct time_bucket){.time = counter->slice_start, .node = node, .context = context});
}
