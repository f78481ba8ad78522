/* Adding folded stacks to a profile. */
#pragma once

#include "analysis/profile/profile.h"

enum { DEEPEST_FOLDED_STACK = 100000 };

/*
 * The stacks join the first event, or one called "samples". `host` and `label` may be NULL. False if a stack
 * is too deep.
 */
bool profile_add_folded(struct profile *profile, struct bytes text, const char *host, const char *label);
