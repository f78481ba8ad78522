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

/* Where a node of the old tree was last copied to. */
struct copy {
    uint32_t top, node;
};

struct splitting {
    const struct profile *profile;
    struct call_tree tree;
    struct copy *copies;
    u32_vector missing;
};

/* Returns the copy of a stack below `top`. Only the frames that are not there yet are looked up. */
static uint32_t copy_stack(struct splitting *splitting, uint32_t top, uint32_t node)
{
    const struct node *nodes = splitting->profile->tree.nodes.items;
    struct copy *copies = splitting->copies;
    for (; nodes[node].parent && copies[node].top != top; node = nodes[node].parent)
        vector_push(&splitting->missing, node);
    uint32_t copy = nodes[node].parent ? copies[node].node : top;
    while (splitting->missing.count) {
        node = splitting->missing.items[--splitting->missing.count];
        copy = call_tree_child(&splitting->tree, copy, nodes[node].label);
        copies[node] = (struct copy){.top = top, .node = copy};
    }
    return copy;
}

void profile_split_by_time(struct profile *profile)
{
    AUTO_FREE struct copy *copies = memory_new(profile->tree.nodes.count, sizeof *copies);
    struct splitting splitting = {.profile = profile, .copies = copies};
    call_tree_init(&splitting.tree);
    time_buckets_merge(&profile->time_buckets);
    uint32_t top = 0;
    vector_each(bucket, &profile->time_buckets) {
        if (!top || bucket->time != bucket[-1].time || bucket->context != bucket[-1].context) {
            struct context context = profile->contexts.items[bucket->context];
            context.seconds = (uint32_t)(bucket->time / SECOND);
            context.nanoseconds = (uint32_t)(bucket->time % SECOND);
            top = call_tree_child(&splitting.tree, 0, profile_add_context(profile, &context));
        }
        uint32_t leaf = copy_stack(&splitting, top, bucket->node);
        weight_add(&splitting.tree.nodes.items[leaf].self, bucket->weight);
    }
    vector_free(&splitting.missing);
    vector_free(&profile->time_buckets);
    call_tree_free(&profile->tree);
    profile->tree = splitting.tree;
}
