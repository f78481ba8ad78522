#include "analysis/profile/call_tree.h"

#include "base/sort.h"

void call_tree_init(struct call_tree *tree)
{
    *tree = (struct call_tree){0};
    vector_push(&tree->nodes, (struct node){0});
}

void call_tree_free(struct call_tree *tree)
{
    vector_free(&tree->nodes);
    map_free(&tree->late_children);
}

uint32_t call_tree_add_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t added = (uint32_t)tree->nodes.count;
    vector_push(&tree->nodes, (struct node){.label = label, .parent = parent});
    /* The earliest children, which tend to be the hot ones, stay in front. */
    uint32_t *link = &tree->nodes.items[parent].first_child;
    unsigned passed = 0;
    for (; *link && passed < SIBLINGS_SEARCHED; passed++)
        link = &tree->nodes.items[*link].next_sibling;
    tree->nodes.items[added].next_sibling = *link;
    *link = added;
    if (passed == SIBLINGS_SEARCHED)
        map_put(&tree->late_children, parent, label)->value = added;
    return added;
}

void call_tree_reindex(struct call_tree *tree)
{
    AUTO_MAP struct map old = tree->late_children;
    tree->late_children = (struct map){0};
    map_each(entry, &old)
        map_put(&tree->late_children, entry->first, tree->nodes.items[entry->value].label)->value =
            entry->value;
}

struct weight *call_tree_totals(const struct call_tree *tree)
{
    struct weight *totals = memory_new(tree->nodes.count, sizeof *totals);
    for (size_t i = tree->nodes.count; --i;) {
        weight_add(&totals[i], tree->nodes.items[i].self);
        weight_add(&totals[tree->nodes.items[i].parent], totals[i]);
    }
    return totals;
}

struct pending_node {
    uint64_t reversed_label;
    uint32_t node, new_parent;
};

struct relabelling {
    const struct node *old;
    const uint32_t *top_labels, *labels;
    struct node *nodes;
    uint32_t *moved, count;
    VECTOR(struct pending_node) pending; /* the next in order is on top */
};

ALWAYS_INLINE void append_node(struct relabelling *work, uint32_t label, uint32_t parent)
{
    struct node *nodes = work->nodes;
    /* The node before it is its parent, its previous sibling, or a descendant of that sibling. */
    uint32_t before = work->count - 1;
    while (before != parent && nodes[before].parent != parent)
        before = nodes[before].parent;
    *(before == parent ? &nodes[before].first_child : &nodes[before].next_sibling) = work->count;
    nodes[work->count++] = (struct node){.label = label, .parent = parent};
}

ALWAYS_INLINE void merge_into_last(struct relabelling *work, uint32_t node)
{
    work->moved[node] = work->count - 1;
    weight_add(&work->nodes[work->count - 1].self, work->old[node].self);
}

/* Most nodes have no siblings and so need no sorting. Copies a chain of such nodes, and returns the last. */
ALWAYS_INLINE uint32_t take_chain(struct relabelling *work, uint32_t node)
{
    for (uint32_t child; (child = work->old[node].first_child) && !work->old[child].next_sibling;
         node = child) {
        append_node(work, work->labels[work->old[child].label], work->count - 1);
        merge_into_last(work, child);
    }
    return node;
}

ALWAYS_INLINE void push_children(struct relabelling *work, uint32_t node)
{
    const uint32_t *labels = node ? work->labels : work->top_labels;
    for (uint32_t child = work->old[node].first_child; child; child = work->old[child].next_sibling) {
        __builtin_prefetch(&work->old[child + 2]);
        __builtin_prefetch(&work->old[child + 4]);
        __builtin_prefetch(&work->moved[child], 1);
        vector_push(&work->pending, (struct pending_node){.reversed_label = ~labels[work->old[child].label],
                                                          .node = child,
                                                          .new_parent = work->count - 1});
    }
}

/* Merges the topmost pending nodes that have the same parent and label into one new node. */
static void take_pending(struct relabelling *work)
{
    __auto_type pending = &work->pending;
    const struct pending_node top = *vector_last(pending);
    size_t end = pending->count, first = end - 1;
    while (first && pending->items[first - 1].reversed_label == top.reversed_label &&
           pending->items[first - 1].new_parent == top.new_parent)
        first--;
    append_node(work, ~(uint32_t)top.reversed_label, top.new_parent);
    for (size_t i = first; i < end; i++) {
        uint32_t node = pending->items[i].node;
        merge_into_last(work, node);
        push_children(work, end - first == 1 ? take_chain(work, node) : node);
    }
    vector_splice(pending, first, end - first, 0);
    sort_by_key(pending->items + first, pending->count - first, reversed_label);
}

uint32_t *call_tree_relabel(struct call_tree *tree, const uint32_t *top_labels, const uint32_t *labels)
{
    size_t count = tree->nodes.count;
    struct relabelling work = {.old = tree->nodes.items,
                               .top_labels = top_labels,
                               .labels = labels,
                               .nodes = memory_new(count, sizeof(struct node)),
                               .moved = memory_new(count, sizeof(uint32_t)),
                               .count = 1};
    push_children(&work, 0);
    vector_sort_by_key(&work.pending, reversed_label);
    while (work.pending.count)
        take_pending(&work);
    vector_free(&work.pending);
    call_tree_free(tree);
    tree->nodes.items = work.nodes;
    tree->nodes.count = tree->nodes.capacity = work.count;
    return work.moved;
}

void stack_copier_init(struct stack_copier *copier, struct call_tree *original, const bool *is_left_out)
{
    *copier = (struct stack_copier){.original = original,
                                    .is_left_out = is_left_out,
                                    .copies = memory_new(original->nodes.count, sizeof *copier->copies)};
    call_tree_init(&copier->tree);
}

/* To save time, it looks up only the frames that have not been copied below `top` yet. */
uint32_t stack_copier_copy(struct stack_copier *copier, uint32_t top, uint32_t node)
{
    const struct node *nodes = copier->original->nodes.items;
    struct node_copy *copies = copier->copies;
    for (; nodes[node].parent && copies[node].top != top; node = nodes[node].parent)
        vector_push(&copier->missing, node);
    uint32_t copy = nodes[node].parent ? copies[node].node : top;
    while (copier->missing.count) {
        node = copier->missing.items[--copier->missing.count];
        if (!copier->is_left_out || !copier->is_left_out[nodes[node].label])
            copy = call_tree_child(&copier->tree, copy, nodes[node].label);
        copies[node] = (struct node_copy){.top = top, .node = copy};
    }
    return copy;
}

void stack_copier_finish(struct stack_copier *copier)
{
    call_tree_free(copier->original);
    *copier->original = copier->tree;
    free(copier->copies);
    vector_free(&copier->missing);
}
