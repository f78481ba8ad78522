/*
 * A prefix tree of stacks, in which each node has a numeric label. Node 0 is the root, and its children are
 * called top nodes. A parent always has a lower number than its children. It is not thread-safe.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct weight {
    uint64_t samples, period; /* the number of samples, and the sum of their periods */
};

static inline void weight_add(struct weight *sum, struct weight part)
{
    sum->samples += part.samples;
    sum->period += part.period;
}

struct node {
    uint32_t label, parent;
    uint32_t first_child, next_sibling; /* 0: none */
    struct weight self;                 /* the weight of the stacks that end here */
};

struct call_tree {
    VECTOR(struct node) nodes;
    /* Finds the children after the first SIBLINGS_SEARCHED, by parent and label. */
    struct map late_children;
};

/* This many children are searched as a list before the hash table is tried. It affects only speed. */
enum { SIBLINGS_SEARCHED = 4 };

void call_tree_init(struct call_tree *tree);
void call_tree_free(struct call_tree *tree);
uint32_t call_tree_add_child(struct call_tree *tree, uint32_t parent, uint32_t label);

/* The child with this label, added if there is none. */
ALWAYS_INLINE uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
    const struct node *nodes = tree->nodes.items;
    uint32_t child = nodes[parent].first_child;
    for (unsigned searched = 0; child && searched < SIBLINGS_SEARCHED;
         searched++, child = nodes[child].next_sibling)
        if (nodes[child].label == label)
            return child;
    if (child && (child = (uint32_t)map_get(&tree->late_children, parent, label)))
        return child;
    return call_tree_add_child(tree, parent, label);
}

/* Call this after changing labels in place. Siblings that now have the same label are not merged. */
void call_tree_reindex(struct call_tree *tree);
/* Returns an array of each node's weight plus that of its descendants. The caller frees it. */
struct weight *call_tree_totals(const struct call_tree *tree);
/*
 * Replaces each label with `labels[label]`, or with `top_labels[label]` in a top node. Then merges and sorts
 * siblings by their labels, and renumbers the nodes in depth-first order. Returns each node's new number, in
 * an array that the caller frees. No child may be added afterwards.
 */
uint32_t *call_tree_relabel(struct call_tree *tree, const uint32_t *top_labels, const uint32_t *labels);

/*
 * Rebuilds a tree with its stacks below other top nodes. It is fastest if each top node's stacks come
 * together.
 */
struct stack_copier {
    struct call_tree tree; /* The new tree, to which the caller adds the top nodes and the weights. */
    struct call_tree *original;
    const bool *is_left_out; /* by label, or NULL */
    struct node_copy {
        uint32_t top, node;
    } * copies; /* where each node of the original was last copied to */
    u32_vector missing;
};

void stack_copier_init(struct stack_copier *copier, struct call_tree *original, const bool *is_left_out);
/* Returns the copy below `top` of the stack that ends in the original's `node`. */
uint32_t stack_copier_copy(struct stack_copier *copier, uint32_t top, uint32_t node);
/* Replaces the original by the new tree, and releases the copier. */
void stack_copier_finish(struct stack_copier *copier);

#define call_tree_each_child(child, tree, parent)                                                            \
    for (uint32_t child = (tree)->nodes.items[parent].first_child; child;                                    \
         child = (tree)->nodes.items[child].next_sibling)

/* A walk in depth-first order that visits each node below `top` twice: entering it, and leaving it. */
struct tree_walk {
    uint32_t top, node;
    bool leaving;
};

ALWAYS_INLINE bool tree_walk_next(const struct call_tree *tree, struct tree_walk *walk)
{
    const struct node *node = &tree->nodes.items[walk->node];
    if (!walk->leaving && node->first_child) {
        walk->node = node->first_child;
    } else if (!walk->leaving) {
        walk->leaving = true;
    } else if (node->next_sibling) {
        walk->node = node->next_sibling;
        walk->leaving = false;
    } else {
        walk->node = node->parent;
    }
    return walk->node != walk->top;
}
