/*
 * Callers and callees, merged across all the places where a function occurs. A bundle is a set of stacks
 * that agree so far; splitting it gives the next level, so only what is shown is ever computed.
 */
#pragma once

#include "analysis/profile/rows.h"

enum direction {
    TO_CALLEES,
    TO_CALLERS,
    TO_LEAF, /* from the outermost caller down to where the stacks end */
};

struct strand {
    uint32_t node, leaf;
    struct weight weight;
};

struct bundle {
    const struct frame *frame;
    struct weight weight;
    VECTOR(struct strand) strands;
};
typedef VECTOR(struct bundle) bundles;

/* The first level of a row's graph: of the samples in its total, or of its own alone. */
void bundles_of_row(const struct profile *profile, const struct rows *rows, const struct row *row,
                    enum direction direction, bool of_total, bundles *first);
/* Where an event's work begins: main and the threads' functions, without the start-up code above them. */
void bundles_of_openings(const struct profile *profile, uint32_t event, bundles *first);
/* The next level, heaviest first. */
void bundle_split(const struct profile *profile, const struct bundle *bundle, enum direction direction,
                  bundles *next);
void bundles_free(bundles *list);
