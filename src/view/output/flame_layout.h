/*
 * Places the boxes of a flame graph, for the SVG and for the terminal. The caller supplies the tree and draws
 * the boxes. Only boxes that are wide enough to show are asked for their children, so the work depends on the
 * size of the picture and not on the size of the profile.
 */
#pragma once

#include "base/vector.h"

struct flame_node {
    uint32_t id; /* The caller's own number for the node. The root has 0. */
    uint64_t weight;
    /* The node is the terminal's cursor or one of its ancestors. It gets a box however narrow it is. */
    bool leads_to_cursor;
};
typedef VECTOR(struct flame_node) flame_node_list;

struct flame_box {
    struct flame_node node;
    uint32_t depth;     /* The root has depth 0. */
    uint64_t start;     /* The weight to the left of this box. */
    double left, width; /* In the unit of flame_request.width. */
};
typedef VECTOR(struct flame_box) flame_box_list;

struct flame_request {
    /* Appends the children of a box, in the order in which they are to stand from left to right. */
    void (*list_children)(void *context, const struct flame_box *parent, flame_node_list *children);
    void *context;
    struct flame_node root;
    double width;       /* Of the whole graph, in pixels or in terminal columns. */
    double narrowest;   /* A narrower box is left out, along with its descendants. */
    bool rounds_edges;  /* Each edge moves to the nearest whole unit before `narrowest` is applied. */
    size_t most_levels; /* Boxes at this depth or deeper are left out. */
    /* Down to this depth, only the nodes that lead to the cursor are shown, each at the full width. */
    size_t zoom_depth;
};

/* Returns the boxes level by level, and from left to right within a level. The caller frees the list. */
flame_box_list flame_lay_out(const struct flame_request *request);
