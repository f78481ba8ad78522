#include "analysis/profile/outline.h"

/* Lighter branches are not shown, however many lines there are. The value was chosen by judgement. */
enum { LOWEST_CUT_OFF = 1, WHOLE_PERCENT = 100 };

/* A node of the call tree that is heavy enough to be shown. Its weights are periods. */
struct candidate {
    const struct frame *frame;
    struct weight weight;
    uint32_t parent;        /* Candidate 0 stands for the event, and is the parent of the entry points. */
    uint64_t first_callee;  /* the weight of its heaviest callee */
    uint64_t second_callee; /* that of the next */
    bool is_shown;
    uint32_t depth, skipped; /* set while the lines are made */
};
typedef VECTOR(struct candidate) candidates;

/* Lists the nodes that weigh at least `least`, in depth-first order and heaviest first. */
static void list_candidates(const struct profile *profile, uint32_t event, uint64_t least, candidates *all)
{
    struct pending {
        struct bundle bundle;
        uint32_t parent;
    };
    AUTO_VECTOR VECTOR(struct pending) stack = {0};
    AUTO_VECTOR bundles level = {0};
    bundles_of_entry_points(profile, event, &level);
    vector_push(all, (struct candidate){0});
    for (;;) {
        struct candidate *parent = vector_last(all);
        parent->first_callee = level.count ? level.items[0].weight.period : 0;
        parent->second_callee = level.count > 1 ? level.items[1].weight.period : 0;
        while (level.count) {
            struct bundle *bundle = &level.items[--level.count];
            if (bundle->weight.period >= least)
                vector_push(&stack, (struct pending){.bundle = *bundle, .parent = (uint32_t)all->count - 1});
            else
                vector_free(&bundle->positions);
        }
        if (!stack.count)
            return;
        struct pending next = stack.items[--stack.count];
        vector_push(all, (struct candidate){.frame = next.bundle.frame,
                                            .weight = next.bundle.weight,
                                            .parent = next.parent});
        bundle_split(profile, &next.bundle, TO_CALLEES, &level);
        vector_free(&next.bundle.positions);
    }
}

/* Returns the node's own weight plus that of all its callees except the heaviest. */
static uint64_t diverted(const struct candidate *node)
{
    return node->weight.period - node->first_callee;
}

static bool opens_branch(const candidates *all, const struct candidate *node, uint64_t least)
{
    return !node->parent || all->items[node->parent].second_callee >= least;
}

/*
 * Marks the nodes that are needed to show every branch that weighs at least `least`. These are the first and
 * the last node of each such branch, and each node where that much weight does not go on to the heaviest
 * callee. Returns their number.
 */
static size_t show_branches(candidates *all, uint64_t least)
{
    size_t count = 0;
    for (struct candidate *node = all->items + 1; node < all->items + all->count; node++) {
        node->is_shown =
            node->weight.period >= least &&
            (opens_branch(all, node, least) || node->first_callee < least || diverted(node) >= least);
        count += node->is_shown;
    }
    return count;
}

static bool tells_more(const struct candidate *a, const struct candidate *b)
{
    return (COMPARE(b->frame->inlined, a->frame->inlined) ?: COMPARE(diverted(a), diverted(b))) > 0;
}

/* Gives the lines that are left to the frames in the middle of the branches. */
static void show_more_frames(candidates *all, uint64_t least, size_t lines)
{
    for (; lines; lines--) {
        struct candidate *best = NULL;
        for (struct candidate *node = all->items + 1; node < all->items + all->count; node++)
            if (!node->is_shown && node->weight.period >= least && (!best || tells_more(node, best)))
                best = node;
        if (!best)
            return;
        best->is_shown = true;
    }
}

static void make_lines(candidates *all, uint64_t least, struct outline *outline)
{
    for (struct candidate *node = all->items + 1; node < all->items + all->count; node++) {
        const struct candidate *parent = &all->items[node->parent];
        bool opens = opens_branch(all, node, least);
        node->depth = parent->depth + opens;
        node->skipped = !node->parent || parent->is_shown ? 0 : parent->skipped + 1;
        if (node->is_shown)
            vector_push(&outline->lines, (struct outline_line){.frame = node->frame,
                                                               .weight = node->weight,
                                                               .depth = node->depth - 1,
                                                               .skipped = node->skipped,
                                                               .opens_branch = opens});
    }
}

static uint64_t least_weight(const struct profile_event *event, unsigned percent)
{
    return MAX(
        (uint64_t)(((unsigned __int128)event->total.period * percent + WHOLE_PERCENT - 1) / WHOLE_PERCENT),
        1);
}

/* A small Bloom filter of the labels on the path to a node. It avoids most searches for recursion. */
struct label_bits {
    uint64_t words[4];
};
typedef VECTOR(struct label_bits) bits_by_node;

/*
 * Returns the child of `parent` with this label. If `may_recur` and an ancestor has the label, returns that
 * instead.
 */
static uint32_t step(struct call_tree *tree, bits_by_node *seen, uint32_t parent, uint32_t label,
                     bool may_recur)
{
    struct label_bits bits = seen->items[parent];
    uint64_t *word = &bits.words[label / 64 % COUNT_OF(bits.words)], bit = 1ULL << label % 64;
    if (may_recur && *word & bit)
        for (uint32_t above = parent; tree->nodes.items[above].parent;
             above = tree->nodes.items[above].parent)
            if (tree->nodes.items[above].label == label)
                return above;
    uint32_t child = call_tree_child(tree, parent, label);
    *word |= bit;
    if (child == seen->count)
        vector_push(seen, bits);
    return child;
}

struct call_tree outline_fold_recursion(const struct profile *profile, uint32_t event)
{
    const struct node *nodes = profile->tree.nodes.items;
    AUTO_FREE uint32_t *moved = memory_new(profile->tree.nodes.count, sizeof *moved);
    AUTO_VECTOR bits_by_node seen = {0};
    struct call_tree folded;
    uint32_t top = 0;
    call_tree_init(&folded);
    vector_extend(&seen, 2);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        if (profile_is_top(profile, i) && profile_context_of(profile, i)->event == event)
            moved[i] = top = top ?: call_tree_child(&folded, 0, nodes[i].label);
        if (!moved[nodes[i].parent])
            continue;
        /* A helper that is inlined at two levels is not recursion. */
        moved[i] = step(&folded, &seen, moved[nodes[i].parent], nodes[i].label,
                        !profile_frame_of(profile, i)->inlined);
        if (nodes[i].self.samples || nodes[i].self.period)
            weight_add(&folded.nodes.items[moved[i]].self, nodes[i].self);
    }
    return folded;
}

void outline_build(const struct profile *whole, const struct call_tree *folded, uint32_t event,
                   size_t most_lines, struct outline *outline)
{
    struct profile view = *whole, *profile = &view;
    view.tree = *folded;
    view.totals = call_tree_totals(folded);
    const struct profile_event *about = &profile->events.items[event];
    AUTO_VECTOR candidates all = {0};
    list_candidates(profile, event, least_weight(about, LOWEST_CUT_OFF), &all);
    *outline = (struct outline){.cut_off = LOWEST_CUT_OFF};
    size_t needed;
    while ((needed = show_branches(&all, least_weight(about, outline->cut_off))) > most_lines &&
           outline->cut_off < WHOLE_PERCENT)
        outline->cut_off++;
    show_more_frames(&all, least_weight(about, outline->cut_off), subtract_saturating(most_lines, needed));
    make_lines(&all, least_weight(about, outline->cut_off), outline);
    free(view.totals);
}
