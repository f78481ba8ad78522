/*
 * The callers and callees of a function, merged across all the places where it occurs in the call tree. One
 * node of such a graph is a bundle: the stacks that have the same frames along the path to it. Splitting a
 * bundle gives the next level, so only what is shown is ever computed.
 */
#pragma once

#include "analysis/profile/rows.h"

enum direction {
    TO_CALLEES,
    TO_CALLERS,
    TO_LEAF, /* from the outermost caller down to where the stacks end */
};

/* One of a bundle's places in the profile's call tree. */
struct stack_position {
    uint32_t node; /* the node of the bundle's own frame */
    uint32_t leaf; /* where its stacks end */
    struct weight weight;
};

struct bundle {
    const struct frame *frame;
    struct weight weight;
    VECTOR(struct stack_position) positions;
};
typedef VECTOR(struct bundle) bundles;

/*
 * The first level of a row's graph. With `of_total` it covers the samples in the row's total, and otherwise
 * only the row's own.
 */
void bundles_of_row(const struct profile *profile, const struct rows *rows, const struct row *row,
                    enum direction direction, bool of_total, bundles *first);
/*
 * The functions in which an event's work begins: main and the threads' functions, without the start-up code
 * that calls them.
 */
void bundles_of_entry_points(const struct profile *profile, uint32_t event, bundles *first);
/* The next level, heaviest first. */
void bundle_split(const struct profile *profile, const struct bundle *bundle, enum direction direction,
                  bundles *next);
/*
 * Returns the bundle's function. If that is inlined, it returns the function into which the heaviest copy was
 * inlined.
 */
const struct frame *bundle_host(const struct profile *profile, const struct bundle *bundle);
void bundles_free(bundles *list);
