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
    vector_push(&tree->nodes, (struct node){label, parent});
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

struct weight *call_tree_totals(const struct call_tree *tree)
{
    struct weight *totals = memory_new(tree->nodes.count, sizeof *totals);
    for (size_t i = tree->nodes.count; --i;) {
        weight_add(&totals[i], tree->nodes.items[i].self);
        weight_add(&totals[tree->nodes.items[i].parent], totals[i]);
    }
    return totals;
}

struct ranked_node {
    uint64_t rank, node;
};

void call_tree_order(struct call_tree *tree, const uint32_t *top_rank, const uint32_t *rank)
{
    AUTO_VECTOR VECTOR(struct ranked_node) children = {0};
    struct node *nodes = tree->nodes.items;
    for (size_t parent = 0; parent < tree->nodes.count; parent++) {
        if (!nodes[nodes[parent].first_child].next_sibling)
            continue;
        children.count = 0;
        call_tree_each_child(child, tree, parent) vector_push(
            &children, (struct ranked_node){(parent ? rank : top_rank)[nodes[child].label], child});
        vector_sort_by_key(&children);
        uint32_t *link = &nodes[parent].first_child;
        vector_each(child, &children) {
            *link = (uint32_t)child->node;
            link = &nodes[child->node].next_sibling;
        }
        *link = 0;
    }
    map_free(&tree->late_children);
}
