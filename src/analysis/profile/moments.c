#include "analysis/profile/moments.h"

#include "base/sort.h"

enum { MOST_FITTED_SLICES = 240, FEWEST_TO_MERGE = 1 << 19 };

/* A power of two, which leaves few bits to sort by. */
uint64_t moments_fitting_slice(uint64_t time)
{
    uint64_t slice = 1;
    while (time / slice >= MOST_FITTED_SLICES - 1)
        slice *= 2;
    return slice;
}

/* Merges the moments of one time into `kept`, and returns the new end of that. The time lends its place to
 * the sort key. */
static struct moment *merge_slice(struct moment *first, struct moment *end, struct moment *kept)
{
    uint64_t time = first->time;
    for (struct moment *each = first; each < end; each++)
        each->time = (uint64_t)each->context << 32 | each->node;
    sort_by_key(first, (size_t)(end - first), sizeof *first);
    for (const struct moment *each = first; each < end; each++) {
        if (each > first && kept[-1].node == each->node && kept[-1].context == each->context)
            weight_add(&kept[-1].weight, each->weight);
        else
            *kept++ = (struct moment){
                .time = time, .node = each->node, .context = each->context, .weight = each->weight};
    }
    return kept;
}

void moments_merge(moment_list *list)
{
    if (!list->count)
        return;
    vector_sort_by_key(list);
    struct moment *kept = list->items, *last = vector_last(list);
    for (struct moment *first = kept, *end = first; first <= last; first = end) {
        while (end <= last && end->time == first->time)
            end++;
        kept = merge_slice(first, end, kept);
    }
    list->count = (size_t)(kept - list->items);
}

struct moment *moment_counter_append(struct moment_counter *counter, uint32_t node, uint32_t context)
{
    if (counter->slice > 1 && counter->list.count >= MAX(2 * counter->merged_count, FEWEST_TO_MERGE)) {
        moments_merge(&counter->list);
        counter->slice_first = counter->merged_count = counter->list.count;
    }
    counter->recent[node % RECENT_MOMENTS] = (uint32_t)counter->list.count;
    return vector_push(&counter->list,
                       (struct moment){.time = counter->slice_start, .node = node, .context = context});
}
