/* The heaviest parts of an event's call tree, with recursion folded, cut down to a given number of lines. */
#pragma once

#include "analysis/profile/call_graph.h"

struct outline_line {
    const struct frame *frame; /* NULL: stands for `skipped` frames that pass nearly everything on */
    struct weight weight;
    uint32_t depth, skipped;
    bool opens_branch;
};
typedef VECTOR(struct outline_line) outline;

struct call_tree outline_fold_recursion(const struct profile *profile, uint32_t event);
void outline_build(const struct profile *profile, const struct call_tree *folded, uint32_t event,
                   size_t most_lines, outline *lines);
