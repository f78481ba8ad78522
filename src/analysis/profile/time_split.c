#include "analysis/profile/time_split.h"

bool profile_has_all_times(const struct profile *profile)
{
    struct weight timed = {0};
    vector_each(bucket, &profile->time_buckets)
        weight_add(&timed, bucket->weight);
    /* Wall time has no samples, and neither have some events of pprof. */
    bool lacks_samples = false;
    vector_each(event, &profile->events)
        lacks_samples |= event->is_wall || event->unit_name;
    return timed.samples == profile->totals[0].samples &&
           (!lacks_samples || timed.period == profile->totals[0].period);
}

void profile_split_by_time(struct profile *profile)
{
    struct stack_copier copier;
    stack_copier_init(&copier, &profile->tree, NULL);
    time_buckets_merge(&profile->time_buckets);
    uint32_t top = 0;
    vector_each(bucket, &profile->time_buckets) {
        if (!top || bucket->time != bucket[-1].time || bucket->context != bucket[-1].context) {
            struct context context = profile->contexts.items[bucket->context];
            context.seconds = (uint32_t)(bucket->time / SECOND);
            context.nanoseconds = (uint32_t)(bucket->time % SECOND);
            top = call_tree_child(&copier.tree, 0, profile_add_context(profile, &context));
        }
        uint32_t leaf = stack_copier_copy(&copier, top, bucket->node);
        weight_add(&copier.tree.nodes.items[leaf].self, bucket->weight);
    }
    vector_free(&profile->time_buckets);
    stack_copier_finish(&copier);
}
