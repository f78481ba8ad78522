#include "analysis/comparison/comparison_drawing.h"

/* The mark of a wait stays, because it says that the time belongs to a caller. */
static uint32_t file_frame_of(struct profile *profile, uint32_t label)
{
    const struct frame frame = profile->frames.items[label];
    if (frame.marks_state)
        return label;
    return profile_add_frame(profile, &(struct frame){.name = *frame.dso ? frame.dso : "[unknown]",
                                                      .dso = frame.dso,
                                                      .path = "",
                                                      .kernel = frame.kernel,
                                                      .unseen = frame.unseen,
                                                      .is_cut = frame.is_cut});
}

void comparison_collapse_files(struct profile *profile)
{
    size_t frame_count = profile->frames.count;
    AUTO_FREE uint32_t *files = memory_new(frame_count, sizeof *files);
    for (uint32_t label = 0; label < frame_count; label++)
        files[label] = file_frame_of(profile, label);
    AUTO_FREE uint32_t *moved = memory_new(profile->tree.nodes.count, sizeof *moved);
    struct call_tree collapsed;
    call_tree_init(&collapsed);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        const struct node *node = &profile->tree.nodes.items[i];
        uint32_t parent = moved[node->parent], label = node->parent ? files[node->label] : node->label;
        const struct node *above = &collapsed.nodes.items[parent];
        moved[i] =
            above->parent && above->label == label ? parent : call_tree_child(&collapsed, parent, label);
        weight_add(&collapsed.nodes.items[moved[i]].self, node->self);
    }
    call_tree_free(&profile->tree);
    profile->tree = collapsed;
    profile_order_by_name(profile);
}

void comparison_drop_lone_events(struct profile *profile, const comparison_list *comparisons)
{
    bool any = false;
    for (size_t i = 0; i < comparisons->count; i++) {
        struct profile_event *event = &profile->events.items[i];
        if (event->total.period && !comparison_has_both_sides(&comparisons->items[i]))
            any = event->is_hidden = true;
    }
    if (!any)
        return;
    profile_drop_hidden_events(profile);
    profile_finish(profile);
}
