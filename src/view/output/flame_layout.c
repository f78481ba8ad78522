#include "view/output/flame_layout.h"

#include <math.h>

struct layout {
    const struct flame_request *request;
    uint64_t full_weight; /* The weight that fills the whole width. */
    flame_box_list boxes;
};

static double width_of(const struct layout *layout, uint64_t weight)
{
    return layout->request->width * (double)weight / (double)MAX(layout->full_weight, 1);
}

static void add_full_width_box(struct layout *layout, struct flame_node node, uint32_t depth)
{
    layout->full_weight = node.weight;
    vector_push(&layout->boxes,
                (struct flame_box){.node = node, .depth = depth, .width = layout->request->width});
}

static void add_box_if_visible(struct layout *layout, struct flame_node node, uint32_t depth, uint64_t start)
{
    const struct flame_request *request = layout->request;
    double left = width_of(layout, start), width = width_of(layout, node.weight);
    if (request->rounds_edges) {
        left = round(left);
        width = round(width_of(layout, start + node.weight)) - left;
    }
    if (width >= request->narrowest || node.leads_to_cursor)
        vector_push(&layout->boxes, (struct flame_box){.node = node,
                                                       .depth = depth,
                                                       .start = start,
                                                       .left = left,
                                                       .width = MAX(width, request->narrowest)});
}

flame_box_list flame_lay_out(const struct flame_request *request)
{
    struct layout layout = {.request = request};
    AUTO_VECTOR flame_node_list children = {0};
    if (request->most_levels)
        add_full_width_box(&layout, request->root, 0);
    /* The list is also the queue of a breadth-first walk: it grows while it is read. */
    for (size_t i = 0; i < layout.boxes.count; i++) {
        struct flame_box parent = layout.boxes.items[i];
        uint32_t depth = parent.depth + 1;
        uint64_t start = parent.start;
        if (depth >= request->most_levels)
            break;
        children.count = 0;
        request->list_children(request->context, &parent, &children);
        vector_each(child, &children) {
            if (depth > request->zoom_depth)
                add_box_if_visible(&layout, *child, depth, start);
            else if (child->leads_to_cursor)
                add_full_width_box(&layout, *child, depth);
            start += child->weight;
        }
    }
    return layout.boxes;
}
