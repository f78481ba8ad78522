/* Turns the time buckets of a profile into contexts, for the sort key `time`. */
#pragma once

#include "analysis/profile/profile.h"

/* Whether the time buckets hold all of the weight. The profile must be finished. */
bool profile_has_all_times(const struct profile *profile);
/*
 * Replaces the tree by one with a context for each slice of time, and drops the buckets. The profile must
 * have all times, and be finished again afterwards.
 */
void profile_split_by_time(struct profile *profile);
