/*
 * Tells a change from noise for one call path, which holds only a part of its function's cost. The page
 * applies the same rules to whatever the reader selects: see view/page/profile/model/comparison.js.
 */
#pragma once

#include "analysis/comparison/comparison.h"

/* The rows of one comparison, by the index of their frames. */
struct judged_functions {
    /* Do not use their `frame` pointers, because adding frames to the profile may have moved the frames. */
    struct change *changes;
    struct noise_level noise[NOISE_LEVELS];
};

struct path_verdicts {
    struct change total;
    size_t frames;
    struct judged_functions self, with_callees;
};

struct path_verdicts path_verdicts_build(const struct profile *profile, struct comparison_options options,
                                         uint32_t event);
void path_verdicts_free(struct path_verdicts *verdicts);

/* `costs` are those of a path that ends in `frame`, with its callees, on the comparison's basis. */
bool path_verdicts_is_significant(const struct path_verdicts *verdicts, size_t frame,
                                  const double costs[SIDE_COUNT]);
