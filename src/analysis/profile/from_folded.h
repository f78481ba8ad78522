/* Adding folded stacks to a profile. */
#pragma once

#include "analysis/profile/profile.h"

/* The stacks join the first event, or one called "samples". `host` and `label` may be NULL. */
void profile_add_folded(struct profile *profile, struct bytes text, const char *host, const char *label);
