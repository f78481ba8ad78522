/*
 * A summary of an event's call tree that fits into a given number of lines. It shows the heaviest branches,
 * with recursion folded.
 */
#pragma once

#include "analysis/profile/call_graph.h"

struct outline_line {
    /* NULL if the line stands for `skipped` frames that have almost no weight of their own */
    const struct frame *frame;
    struct weight weight;
    uint32_t depth, skipped;
    bool opens_branch; /* It is the first line of a branch. */
};
typedef VECTOR(struct outline_line) outline;

/*
 * Returns a copy of the event's tree in which a recursive call is merged into the earlier call of that
 * function.
 */
struct call_tree outline_fold_recursion(const struct profile *profile, uint32_t event);
void outline_build(const struct profile *profile, const struct call_tree *folded, uint32_t event,
                   size_t most_lines, outline *lines);
