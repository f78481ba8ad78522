/*
 * Adding folded stacks to a profile. Weights are whole numbers, so if any count has a fraction, all counts of
 * all folded inputs are multiplied by one power of ten, which the profile remembers.
 */
#pragma once

#include "analysis/profile/profile.h"

/*
 * The stacks are added to the first event, or to a new one called "samples". `name` stands for the text in
 * errors. `label` is put before each health note, and may be NULL.
 */
bool profile_add_folded(struct profile *profile, struct bytes text, const char *name, const char *label,
                        struct error *error);
