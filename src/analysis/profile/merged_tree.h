/*
 * A profile's stacks as a flame graph shows them: the contexts are merged, and each stack begins with its
 * command.
 */
#pragma once

#include "analysis/profile/profile.h"

struct merged_tree {
    struct call_tree tree; /* labelled with the profile's frames */
    uint32_t *moved;       /* for each of the profile's nodes, its node here */
};

/* Builds the tree of one event, or with -1 of all. It adds a frame to the profile for each command. */
void merged_tree_build(struct merged_tree *merged, struct profile *profile, int64_t event);
void merged_tree_free(struct merged_tree *merged);
