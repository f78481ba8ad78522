#include "analysis/profile/outline.h"

/* These were chosen by judgement of what reads well. A chain goes on while one callee has this share of its
 * weight. */
#define PASSES_ON_PERCENT 97.0
/* Lighter branches are not shown. */
#define SMALLEST_PERCENT 1.0
/* Of a longer chain, only the first frame and the last few are shown. */
enum { LONGEST_WHOLE_CHAIN = 5, KEPT_AT_END = 2 };

/* Consecutive frames that each pass nearly all their weight to the next, and the branches at their end. */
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
        vector_push(&chain.lines, (struct outline_line){.frame = bundle->frame, .weight = bundle->weight});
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
static struct chain *with_heaviest_hidden_branch(const chains *all, uint64_t least_weight)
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
        vector_push(lines, (struct outline_line){.frame = line->frame,
                                                 .weight = line->weight,
                                                 .depth = depth - 1,
                                                 .skipped = line->skipped,
                                                 .opens_branch = line == chain->lines.items});
    vector_each(child, &chain->children)
        flatten(all, *child, depth + 1, lines);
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
                   size_t most_lines, outline *lines)
{
    struct profile view = *whole, *profile = &view;
    view.tree = *folded;
    view.totals = call_tree_totals(folded);
    AUTO_VECTOR chains all = {0};
    bundles_of_entry_points(profile, event, &vector_push(&all, (struct chain){0})->branches);
    uint64_t least_weight =
        (uint64_t)((double)profile->events.items[event].total.period * SMALLEST_PERCENT / 100);
    for (struct chain *parent; most_lines && (parent = with_heaviest_hidden_branch(&all, least_weight));) {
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
    free(view.totals);
}
