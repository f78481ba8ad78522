/*
 * Puts a profile into an order that depends only on its names, so that the output does not depend on the
 * threads that built it.
 */
#include "analysis/profile/profile.h"

#include "base/clock.h"
#include "base/sort.h"

struct items {
    char *data;
    size_t size;
    int (*compare)(const void *, const void *);
};

static int compare_items(const void *a, const void *b, void *argument)
{
    const struct items *items = argument;
    return items->compare(items->data + *(const uint32_t *)a * items->size,
                          items->data + *(const uint32_t *)b * items->size);
}

static int compare_frames(const void *a, const void *b)
{
    return frame_compare(a, b);
}

static int compare_contexts(const void *a, const void *b)
{
    return context_compare(a, b);
}

/* Sorts the items and updates `ids`, whose values are indexes plus one. Returns each item's new index. */
static uint32_t *renumber(struct items items, size_t count, struct map *ids)
{
    AUTO_FREE uint32_t *order = memory_new(count, sizeof *order);
    AUTO_FREE char *sorted = memory_new(count, items.size);
    uint32_t *ranks = memory_new(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_items, &items);
    for (uint32_t i = 0; i < count; i++) {
        ranks[order[i]] = i;
        memcpy(sorted + i * items.size, items.data + order[i] * items.size, items.size);
    }
    if (count)
        memcpy(items.data, sorted, count * items.size);
    map_each(entry, ids)
        entry->value = ranks[entry->value - 1] + 1;
    return ranks;
}

/* The periods of timers at one frequency differ by up to 0.5% between recordings. */
#define EQUAL_PERIODS_RATIO 1.01
/* It is assumed that a few timers that fired late add less than this to the mean period. */
#define LATE_TIMERS_RATIO 1.05

/* The nodes are in depth-first order, so each top node is followed by those below it. */
static void compare_periods(struct profile *profile)
{
    struct period_range {
        struct weight sampled;
        double least, most;
    };
    AUTO_FREE struct period_range *ranges = memory_new(profile->events.count + 1, sizeof *ranges);
    struct period_range *range = ranges;
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        const struct node *node = &profile->tree.nodes.items[i];
        if (!node->parent)
            range = &ranges[profile_context_of(profile, i)->event];
        if (!node->self.samples)
            continue;
        double period = (double)node->self.period / (double)node->self.samples;
        range->least = range->sampled.samples ? MIN(range->least, period) : period;
        range->most = MAX(range->most, period);
        weight_add(&range->sampled, node->self);
    }
    range = ranges;
    vector_each(event, &profile->events) {
        if (range->sampled.samples)
            event->sample_period = (double)range->sampled.period / (double)range->sampled.samples;
        event->has_unequal_periods =
            !event->sample_period || range->most > range->least * EQUAL_PERIODS_RATIO;
        /*
         * A stall of the machine makes a few periods longer. That must not change the unit in which a clock
         * is exported from samples to nanoseconds.
         */
        if (event->has_unequal_periods && event->unit == UNIT_NANOSECONDS && range->least > 0 &&
            event->sample_period <= range->least * LATE_TIMERS_RATIO) {
            double samples = (double)range->sampled.samples;
            double missed = (double)range->sampled.period / range->least - samples;
            event->has_unequal_periods = false;
            event->sample_period = range->least;
            /* Late samples count extra only if the periods that they missed exceed the sampling error. */
            event->has_late_samples = missed * missed > samples;
        }
        /* Formats that can only count samples get wall time in milliseconds. */
        if (event->is_wall) {
            event->has_unequal_periods = event->has_late_samples = true;
            event->sample_period = MILLISECOND;
        }
        range++;
    }
}

void profile_order_by_name(struct profile *profile)
{
    AUTO_FREE uint32_t *contexts = renumber((struct items){.data = (char *)profile->contexts.items,
                                                           .size = sizeof(struct context),
                                                           .compare = compare_contexts},
                                            profile->contexts.count, &profile->context_ids);
    AUTO_FREE uint32_t *frames = renumber((struct items){.data = (char *)profile->frames.items,
                                                         .size = sizeof(struct frame),
                                                         .compare = compare_frames},
                                          profile->frames.count, &profile->frame_ids);
    AUTO_FREE uint32_t *moved = call_tree_relabel(&profile->tree, contexts, frames);
    vector_each(bucket, &profile->time_buckets) {
        bucket->node = moved[bucket->node];
        bucket->context = contexts[bucket->context];
    }
    time_buckets_merge(&profile->time_buckets);
    profile_finish(profile);
    compare_periods(profile);
}
