/*
 * Adding folded stacks to a profile. Weights are whole numbers, so if any count has a fraction, all counts of
 * all folded inputs are multiplied by one power of ten, which the profile remembers.
 */
#pragma once

#include "analysis/profile/profile.h"

/*
 * The stacks join the first event, or one called "samples". Errors call the text `name`. Notes are headed by
 * `label`, which may be NULL.
 */
bool profile_add_folded(struct profile *profile, struct bytes text, const char *name, const char *label,
                        struct error *error);
