/* Finds the state in which each part of a flame graph of wall time spent the most time, for its colour. */
#pragma once

#include "analysis/profile/profile.h"

struct state_times {
    uint64_t of[THREAD_STATES];
};

/*
 * Returns the times of each node and its descendants, in an array that the caller frees. `tree` is the
 * profile's own, or one whose labels are all frames of the profile.
 */
struct state_times *state_times_of_nodes(const struct profile *profile, const struct call_tree *tree);
/* Returns the state that has the most time. */
enum thread_state state_times_longest(const struct state_times *times);
