#include "analysis/profile/merged_tree.h"

void merged_tree_build(struct merged_tree *merged, struct profile *profile, int64_t event)
{
    const struct node *nodes = profile->tree.nodes.items;
    uint32_t *moved = merged->moved = memory_new(profile->tree.nodes.count, sizeof *moved);
    call_tree_init(&merged->tree);
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        if (event >= 0 && context->event != event)
            continue;
        if (context->comm)
            moved[top] = call_tree_child(
                &merged->tree, 0,
                profile_add_frame(profile, &(struct frame){.name = context->comm, .dso = "", .path = ""}));
        for (struct tree_walk walk = {.top = top, .node = top}; tree_walk_next(&profile->tree, &walk);) {
            if (walk.leaving)
                continue;
            moved[walk.node] =
                call_tree_child(&merged->tree, moved[nodes[walk.node].parent], nodes[walk.node].label);
            weight_add(&merged->tree.nodes.items[moved[walk.node]].self, nodes[walk.node].self);
        }
    }
}

void merged_tree_free(struct merged_tree *merged)
{
    call_tree_free(&merged->tree);
    free(merged->moved);
}
