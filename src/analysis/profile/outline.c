#include "analysis/profile/outline.h"

#define PASSES_ON_PERCENT 97.0
#define SMALLEST_PERCENT 1.0
enum { LONGEST_WHOLE_CHAIN = 5, KEPT_AT_END = 2 };

/* A run of frames of which each passes nearly all its weight to the next, and what branches off its end. */
struct chain {
    outline lines;
    bundles branches;
    size_t branches_shown;
    u32_vector children; /* indices of the chains that those became */
};
typedef VECTOR(struct chain) chains;

static void shorten(outline *lines)
{
    if (lines->count <= LONGEST_WHOLE_CHAIN)
        return;
    size_t skipped = lines->count - 1 - KEPT_AT_END;
    vector_splice(lines, 2, skipped - 1, 0);
    lines->items[1] = (struct outline_line){.skipped = (uint32_t)skipped};
}

static struct chain follow(const struct profile *profile, const struct bundle *start)
{
    struct chain chain = {0};
    CLEANUP(bundles_free) bundles holder = {0};
    for (const struct bundle *bundle = start;; bundle = holder.items) {
        vector_push(&chain.lines, (struct outline_line){bundle->frame, bundle->weight});
        bundle_split(profile, bundle, TO_CALLEES, &chain.branches);
        if (!chain.branches.count || percent_of((double)chain.branches.items[0].weight.period,
                                                (double)start->weight.period) < PASSES_ON_PERCENT)
            break;
        bundles_free(&holder);
        SWAP(holder, chain.branches);
    }
    shorten(&chain.lines);
    return chain;
}

static void chain_free(struct chain *chain)
{
    vector_free(&chain->lines);
    bundles_free(&chain->branches);
    vector_free(&chain->children);
}

/* The chain with the heaviest branch that is not shown yet; NULL if there is none. */
static struct chain *most_deserving(const chains *all, uint64_t least_weight)
{
    struct chain *best = NULL;
    vector_each(chain, all) {
        if (chain->branches_shown == chain->branches.count)
            continue;
        uint64_t weight = chain->branches.items[chain->branches_shown].weight.period;
        if (weight >= least_weight) {
            best = chain;
            least_weight = weight + 1;
        }
    }
    return best;
}

static void flatten(const chains *all, uint32_t index, uint32_t depth, outline *lines)
{
    const struct chain *chain = &all->items[index];
    vector_each(line, &chain->lines)
        vector_push(lines, (struct outline_line){line->frame, line->weight, depth - 1, line->skipped,
                                                 line == chain->lines.items});
    vector_each(child, &chain->children)
        flatten(all, *child, depth + 1, lines);
}

/* The child of `parent` with this label, unless the label is already on the way there: then that ancestor. */
static uint32_t step_without_recursion(struct call_tree *tree, uint32_t parent, uint32_t label)
{
    for (uint32_t above = parent; tree->nodes.items[above].parent; above = tree->nodes.items[above].parent)
        if (tree->nodes.items[above].label == label)
            return above;
    return call_tree_child(tree, parent, label);
}

static void fold_recursion(const struct profile *profile, uint32_t event, struct call_tree *folded)
{
    const struct node *nodes = profile->tree.nodes.items;
    AUTO_FREE uint32_t *moved = memory_new(profile->tree.nodes.count, sizeof *moved);
    AUTO_MAP struct map steps = {0};
    uint32_t top = 0;
    call_tree_init(folded);
    for (uint32_t i = 1; i < profile->tree.nodes.count; i++) {
        if (profile_is_top(profile, i) && profile_context_of(profile, i)->event == event)
            moved[i] = top = top ?: call_tree_child(folded, 0, nodes[i].label);
        uint32_t parent = moved[nodes[i].parent];
        if (!parent)
            continue;
        struct map_entry *step = map_put(&steps, parent, nodes[i].label);
        /* A helper that is inlined at two levels is no recursion. */
        if (!step->value)
            step->value = (profile_frame_of(profile, i)->inlined ? call_tree_child : step_without_recursion)(
                folded, parent, nodes[i].label);
        moved[i] = (uint32_t)step->value;
        weight_add(&folded->nodes.items[moved[i]].self, nodes[i].self);
    }
}

void outline_build(const struct profile *whole, uint32_t event, size_t most_lines, outline *lines)
{
    struct profile view = *whole, *profile = &view;
    fold_recursion(whole, event, &view.tree);
    view.totals = call_tree_totals(&view.tree);
    AUTO_VECTOR chains all = {0};
    bundles_of_openings(profile, event, &vector_push(&all, (struct chain){0})->branches);
    uint64_t least_weight =
        (uint64_t)((double)profile->events.items[event].total.period * SMALLEST_PERCENT / 100);
    for (struct chain *parent; most_lines && (parent = most_deserving(&all, least_weight));) {
        struct chain chain = follow(profile, &parent->branches.items[parent->branches_shown++]);
        if (chain.lines.count > most_lines) {
            chain.lines.count = 1;
            chain.branches_shown = chain.branches.count;
        }
        most_lines -= chain.lines.count;
        vector_push(&parent->children, (uint32_t)all.count);
        vector_push(&all, chain);
    }
    flatten(&all, 0, 0, lines);
    vector_each(chain, &all)
        chain_free(chain);
    call_tree_free(&view.tree);
    free(view.totals);
}
