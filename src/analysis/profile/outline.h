/*
 * A summary of an event's call tree that fits into a given number of lines, with recursion folded. It shows
 * every branch above a cut-off, which is as low as the lines allow. To make room for that, it skips the
 * frames whose weight nearly all goes to a single callee.
 */
#pragma once

#include "analysis/profile/call_graph.h"

struct outline_line {
    const struct frame *frame;
    struct weight weight;
    uint32_t depth;
    uint32_t skipped;  /* how many frames lie between it and its caller on the line above */
    bool opens_branch; /* It is the first line of a branch. */
};

struct outline {
    VECTOR(struct outline_line) lines;
    unsigned cut_off; /* Branches with a smaller percentage of the event's weight are left out. */
};

static inline void outline_free(struct outline *outline)
{
    vector_free(&outline->lines);
}

/*
 * Returns a copy of the event's tree in which a recursive call is merged into the earlier call of that
 * function.
 */
struct call_tree outline_fold_recursion(const struct profile *profile, uint32_t event);
void outline_build(const struct profile *profile, const struct call_tree *folded, uint32_t event,
                   size_t most_lines, struct outline *outline);
