#include "analysis/profile/regrouping.h"

#include "base/sort.h"

/* Where a node's stack belongs. */
struct placement {
    /* The old context in the upper half, and the parent's frame plus one, or 0, in the lower. */
    uint64_t group;
    uint32_t node;
};
typedef VECTOR(struct placement) placements;

static bool *find_matching_frames(const struct profile *profile, const regex_t *pattern)
{
    bool *matches = memory_new(profile->frames.count, sizeof *matches);
    for (size_t i = 0; pattern && i < profile->frames.count; i++)
        matches[i] = regexec(pattern, profile->frames.items[i].name, 0, NULL, 0) == 0;
    return matches;
}

static void place_stacks(const struct profile *profile, const struct regrouping *how, placements *stacks)
{
    const struct node *nodes = profile->tree.nodes.items;
    AUTO_FREE bool *matches = find_matching_frames(profile, how->parent_pattern);
    AUTO_FREE uint64_t *groups = memory_new(profile->tree.nodes.count, sizeof *groups);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        uint32_t label = nodes[i].label;
        if (profile_is_top(profile, i)) {
            groups[i] = (uint64_t)label << 32;
            continue;
        }
        uint64_t above = groups[nodes[i].parent];
        bool is_parent = matches[label] && !(how->takes_outermost && (uint32_t)above);
        groups[i] = is_parent ? above >> 32 << 32 | (label + 1) : above;
        if ((nodes[i].self.samples || nodes[i].self.period) &&
            !(how->drops_unnamed && profile_frame_of(profile, profile_owner_of(profile, i, false))->unnamed))
            vector_push(stacks, (struct placement){.group = groups[i], .node = i});
    }
    vector_sort_by_key(stacks, group);
}

static uint32_t context_of_group(struct profile *profile, const struct regrouping *how, uint64_t group)
{
    struct context context = profile->contexts.items[group >> 32];
    uint32_t parent = (uint32_t)group;
    if (how->parent_pattern)
        context.parent = parent ? profile->frames.items[parent - 1].name : OTHER_PARENT;
    return profile_add_context(profile, &context);
}

void profile_regroup(struct profile *profile, const struct regrouping *how)
{
    AUTO_VECTOR placements stacks = {0};
    place_stacks(profile, how, &stacks);
    AUTO_FREE bool *is_left_out = memory_new(profile->frames.count, sizeof *is_left_out);
    for (size_t i = 0; i < profile->frames.count; i++)
        is_left_out[i] = how->drops_unnamed && profile->frames.items[i].unnamed;
    struct stack_copier copier;
    stack_copier_init(&copier, &profile->tree, is_left_out);
    uint32_t top = 0;
    vector_each(stack, &stacks) {
        if (!top || stack->group != stack[-1].group)
            top = call_tree_child(&copier.tree, 0, context_of_group(profile, how, stack->group));
        uint32_t leaf = stack_copier_copy(&copier, top, stack->node);
        weight_add(&copier.tree.nodes.items[leaf].self, profile->tree.nodes.items[stack->node].self);
    }
    stack_copier_finish(&copier);
    profile_finish(profile);
}
