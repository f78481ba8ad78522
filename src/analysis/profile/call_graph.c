#include "analysis/profile/call_graph.h"

#include "base/text.h"

/* These values were chosen by judgement, not measured. */
enum {
    START_UP_DEPTH = 3,    /* how far outside a root function start-up code may lie */
    DEEPEST_START_UP = 16, /* how many start-up frames may be skipped */
    /* Start-up code is shown after all if more than a twentieth of its weight is its own. */
    START_UP_SELF_DIVISOR = 20,
    FEW_BUNDLES = 8, /* This many are searched without a hash table. */
};

struct grouping {
    const struct profile *profile;
    bundles *list;
    struct map by_frame;
};

static struct bundle *bundle_for(struct grouping *grouping, const struct frame *frame)
{
    bundles *list = grouping->list;
    for (size_t i = 0; i < MIN(list->count, FEW_BUNDLES); i++)
        if (list->items[i].frame == frame)
            return &list->items[i];
    if (list->count < FEW_BUNDLES)
        return vector_push(list, (struct bundle){.frame = frame});
    struct map_entry *entry = map_put(&grouping->by_frame, (uintptr_t)frame, 0);
    if (!entry->value) {
        entry->value = list->count;
        vector_push(list, (struct bundle){.frame = frame});
    }
    return &list->items[entry->value];
}

static void add_position(struct grouping *grouping, struct stack_position position)
{
    struct bundle *bundle = bundle_for(grouping, profile_frame_of(grouping->profile, position.node));
    weight_add(&bundle->weight, position.weight);
    vector_push(&bundle->positions, position);
}

static void add_subtree(struct grouping *grouping, uint32_t node)
{
    add_position(grouping, (struct stack_position){
                               .node = node, .leaf = node, .weight = grouping->profile->totals[node]});
}

static int heaviest_first(const void *left, const void *right)
{
    const struct bundle *a = left, *b = right;
    return COMPARE(b->weight.period, a->weight.period) ?: frame_compare(a->frame, b->frame);
}

static void finish(struct grouping *grouping)
{
    map_free(&grouping->by_frame);
    vector_sort(grouping->list, heaviest_first);
}

/*
 * Returns the child of `above` that lies on the path to `leaf`. If `above` is 0, it returns the outermost
 * frame of that path.
 */
static uint32_t step_towards(const struct profile *profile, uint32_t above, uint32_t leaf)
{
    const struct node *nodes = profile->tree.nodes.items;
    while (nodes[leaf].parent != above && !profile_is_top(profile, nodes[leaf].parent))
        leaf = nodes[leaf].parent;
    return leaf;
}

void bundles_of_row(const struct profile *profile, const struct rows *rows, const struct row *row,
                    enum direction direction, bool of_total, bundles *first)
{
    struct grouping grouping = {.profile = profile, .list = first};
    for (uint32_t node = of_total ? row->first_outermost : 0; node; node = rows->next_outermost[node])
        add_subtree(&grouping, node);
    for (uint32_t leaf = of_total ? 0 : row->first_leaf; leaf; leaf = rows->next_leaf[leaf])
        add_position(&grouping, (struct stack_position){
                                    .node = direction == TO_LEAF ? step_towards(profile, 0, leaf) : leaf,
                                    .leaf = leaf,
                                    .weight = profile->tree.nodes.items[leaf].self});
    finish(&grouping);
}

void bundle_split(const struct profile *profile, const struct bundle *bundle, enum direction direction,
                  bundles *next)
{
    struct grouping grouping = {.profile = profile, .list = next};
    vector_each(position, &bundle->positions) {
        uint32_t parent = profile->tree.nodes.items[position->node].parent;
        if (direction == TO_CALLEES) {
            call_tree_each_child(child, &profile->tree, position->node)
                add_subtree(&grouping, child);
        } else if (direction == TO_CALLERS && !profile_is_top(profile, parent)) {
            add_position(&grouping, (struct stack_position){
                                        .node = parent, .leaf = position->leaf, .weight = position->weight});
        } else if (direction == TO_LEAF && position->node != position->leaf) {
            add_position(&grouping, (struct stack_position){
                                        .node = step_towards(profile, position->node, position->leaf),
                                        .leaf = position->leaf,
                                        .weight = position->weight});
        }
    }
    finish(&grouping);
}

/*
 * Start-up code is a root function other than main, or an unnamed, inlined or libc frame that leads to a
 * root.
 */
static bool is_start_up(const struct profile *profile, uint32_t node, unsigned levels_left)
{
    const struct frame *frame = profile_frame_of(profile, node);
    if (frame->is_root)
        return levels_left < START_UP_DEPTH || !text_equal(frame->name, "main");
    if (!levels_left || !(frame->unnamed || frame->inlined || text_after(frame->name, "__libc_start")))
        return false;
    call_tree_each_child(child, &profile->tree, node)
        if (is_start_up(profile, child, levels_left - 1))
            return true;
    return false;
}

static void add_entry_points(struct grouping *grouping, uint32_t parent, unsigned depth)
{
    const struct profile *profile = grouping->profile;
    call_tree_each_child(node, &profile->tree, parent) {
        bool mostly_calls = profile->tree.nodes.items[node].self.period * START_UP_SELF_DIVISOR <=
                            profile->totals[node].period;
        if (depth < DEEPEST_START_UP && mostly_calls && is_start_up(profile, node, START_UP_DEPTH))
            add_entry_points(grouping, node, depth + 1);
        else
            add_subtree(grouping, node);
    }
}

void bundles_of_entry_points(const struct profile *profile, uint32_t event, bundles *first)
{
    struct grouping grouping = {.profile = profile, .list = first};
    call_tree_each_child(top, &profile->tree, 0)
        if (profile_context_of(profile, top)->event == event)
            add_entry_points(&grouping, top, 0);
    finish(&grouping);
}

const struct frame *bundle_host(const struct profile *profile, const struct bundle *bundle)
{
    const struct stack_position *heaviest = bundle->positions.items;
    vector_each(position, &bundle->positions)
        heaviest = position->weight.period > heaviest->weight.period ? position : heaviest;
    return profile_frame_of(profile, profile_host_of(profile, heaviest->node));
}

void bundles_free(bundles *list)
{
    vector_each(bundle, list)
        vector_free(&bundle->positions);
    vector_free(list);
}
