/*
 * Adding folded stacks to a profile. Weights are whole numbers, so if any count has a fraction, all counts of
 * all folded inputs are multiplied by one power of ten, which the profile remembers.
 */
#pragma once

#include "analysis/imports/import.h"

/* As profile_import. The stacks go to the event "samples" or, in a comparison, to the first event. */
bool profile_add_folded(struct profile *profile, struct bytes text, const struct profile_options *options,
                        struct named_samples *samples, struct error *error);
