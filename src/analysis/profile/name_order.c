/* Putting a profile into an order that depends on its names alone. */
#include "analysis/profile/profile.h"

static int compare_frame_ids(const void *a, const void *b, void *profile)
{
    const struct frame *frames = ((const struct profile *)profile)->frames.items;
    return frame_compare(&frames[*(const uint32_t *)a], &frames[*(const uint32_t *)b]);
}

static int compare_context_ids(const void *a, const void *b, void *profile)
{
    const struct context *contexts = ((const struct profile *)profile)->contexts.items;
    return context_compare(&contexts[*(const uint32_t *)a], &contexts[*(const uint32_t *)b]);
}

static uint32_t *rank(struct profile *profile, size_t count,
                      int (*compare)(const void *, const void *, void *))
{
    AUTO_FREE uint32_t *order = memory_new(count, sizeof *order);
    uint32_t *ranks = memory_new(count, sizeof *ranks);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare, profile);
    for (uint32_t i = 0; i < count; i++)
        ranks[order[i]] = i;
    return ranks;
}

static void renumber_frames(struct profile *profile, const uint32_t *ranks)
{
    struct frame *frames = memory_new(profile->frames.capacity, sizeof *frames);
    for (size_t i = 0; i < profile->frames.count; i++)
        frames[ranks[i]] = profile->frames.items[i];
    free(profile->frames.items);
    profile->frames.items = frames;
    map_each(entry, &profile->frame_ids)
        entry->value = ranks[entry->value - 1] + 1;
}

/* Numbers the nodes in the order of a walk, which also makes later walks read memory in order. */
static uint32_t *renumber_nodes(struct profile *profile, const uint32_t *frame_ranks)
{
    size_t count = profile->tree.nodes.count;
    struct node *old = profile->tree.nodes.items, *nodes = memory_resize(NULL, count, sizeof *nodes);
    uint32_t *moved = memory_new(count, sizeof *moved), next = 1;
    for (struct tree_walk walk = {0}; old->first_child && tree_walk_next(&profile->tree, &walk);)
        if (!walk.leaving)
            moved[walk.node] = next++;
    for (size_t i = 0; i < count; i++)
        nodes[moved[i]] =
            (struct node){old[i].parent ? frame_ranks[old[i].label] : old[i].label, moved[old[i].parent],
                          moved[old[i].first_child], moved[old[i].next_sibling], old[i].self};
    free(old);
    profile->tree.nodes.items = nodes;
    profile->tree.nodes.capacity = count;
    return moved;
}

static int compare_nodes(const void *a, const void *b)
{
    return COMPARE(((const struct moment *)a)->node, ((const struct moment *)b)->node);
}

/* Several threads may have met one stack in one slice. */
static void merge_moments(struct profile *profile, const uint32_t *moved)
{
    struct moment *moments = profile->moments.items;
    size_t kept = 0;
    vector_each(moment, &profile->moments)
        moment->node = moved[moment->node];
    for (size_t first = 0, end = 0; first < profile->moments.count; first = end) {
        while (end < profile->moments.count && moments[end].time == moments[first].time)
            end++;
        qsort(moments + first, end - first, sizeof *moments, compare_nodes);
        for (size_t i = first; i < end; i++) {
            if (i > first && moments[kept - 1].node == moments[i].node)
                weight_add(&moments[kept - 1].weight, moments[i].weight);
            else
                moments[kept++] = moments[i];
        }
    }
    profile->moments.count = kept;
}

void profile_order_by_name(struct profile *profile)
{
    AUTO_FREE uint32_t *context_ranks = rank(profile, profile->contexts.count, compare_context_ids);
    AUTO_FREE uint32_t *frame_ranks = rank(profile, profile->frames.count, compare_frame_ids);
    call_tree_order(&profile->tree, context_ranks, frame_ranks);
    renumber_frames(profile, frame_ranks);
    AUTO_FREE uint32_t *moved = renumber_nodes(profile, frame_ranks);
    merge_moments(profile, moved);
    profile_finish(profile);
}
