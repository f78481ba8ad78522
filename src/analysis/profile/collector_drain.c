/*
 * Merges a collector into a profile, translating the collector's function and context numbers to the
 * profile's.
 */
#include "analysis/profile/collector.h"

static uint32_t frame_of(struct profile *profile, const struct function *function)
{
    struct frame frame = frame_of_function(function);
    return profile_add_frame(profile, &frame);
}

static uint32_t context_of(struct profile *profile, struct context context, const uint32_t *events,
                           const char *host)
{
    context.event = events[context.event];
    context.host = host;
    return profile_add_context(profile, &context);
}

/*
 * Maps the collector's labels to the profile's numbers. A frame's number is filled in when it is first
 * needed, and is stored plus one.
 */
struct translation {
    struct collector *collector;
    struct profile *profile;
    uint32_t *contexts, *frames;
};

ALWAYS_INLINE uint32_t translate(const struct translation *translation, const struct node *node)
{
    const struct functions *functions = &translation->collector->resolver->machine->functions;
    if (!node->parent)
        return translation->contexts[node->label];
    uint32_t *frame = &translation->frames[node->label];
    return (*frame = *frame ?: frame_of(translation->profile, functions->by_id.items[node->label]) + 1) - 1;
}

/* Returns each node's number in the profile, to be freed. */
static uint32_t *copy_tree(const struct translation *translation)
{
    const struct call_tree *from = &translation->collector->tree;
    struct call_tree *to = &translation->profile->tree;
    uint32_t *moved = memory_new(from->nodes.count, sizeof *moved);
    for (size_t i = 1; i < from->nodes.count; i++) {
        const struct node *node = &from->nodes.items[i];
        moved[i] = call_tree_child(to, moved[node->parent], translate(translation, node));
        weight_add(&to->nodes.items[moved[i]].self, node->self);
    }
    return moved;
}

/* If the profile is empty, the collector's tree is moved into it instead of copied. */
static void hand_over_tree(const struct translation *translation)
{
    struct call_tree *tree = &translation->collector->tree;
    for (size_t i = 1; i < tree->nodes.count; i++)
        tree->nodes.items[i].label = translate(translation, &tree->nodes.items[i]);
    call_tree_reindex(tree);
    SWAP(translation->profile->tree, *tree);
}

void collector_drain(struct collector *collector, struct profile *profile, const uint32_t *events,
                     const char *host)
{
    AUTO_FREE uint32_t *contexts = memory_new(collector->contexts.count, sizeof *contexts);
    AUTO_FREE uint32_t *frames =
        memory_new(collector->resolver->machine->functions.by_id.count, sizeof *frames);
    AUTO_FREE uint32_t *moved = NULL;
    struct translation translation = {
        .collector = collector, .profile = profile, .contexts = contexts, .frames = frames};
    for (size_t i = 0; i < collector->contexts.count; i++)
        contexts[i] = context_of(profile, collector->contexts.items[i], events, host);
    if (profile->tree.nodes.count == 1)
        hand_over_tree(&translation);
    else
        moved = copy_tree(&translation);
    vector_each(bucket, &collector->time_buckets.list)
        vector_push(&profile->time_buckets,
                    (struct time_bucket){.time = bucket->time + profile->wall_offset,
                                         .node = moved ? moved[bucket->node] : bucket->node,
                                         .context = contexts[bucket->context],
                                         .weight = bucket->weight});
    for (uint32_t event = 0; event < collector->histogram.events.count; event++)
        time_histogram_merge(&profile->histogram, events[event], &collector->histogram, event);
    collector_restart(collector);
}
