/* Two profiles, held as one whose contexts have the host BEFORE or AFTER, compared row by row. */
#pragma once

#include "analysis/profile/rows.h"

#define BEFORE "before"
#define AFTER "after"

struct change {
    const struct frame *frame;
    struct weight before, after;
    double growth;    /* of its share, in percentage points */
    bool significant; /* beyond what chance does to two recordings of the same work */
};

struct comparison {
    VECTOR(struct change) changes; /* largest first */
    struct weight before, after;
};

/* Rows are functions, or with `by_file` files. With `by_total`, callees count too. */
struct comparison comparison_build(const struct profile *profile, uint32_t event, bool by_file,
                                   bool by_total);
bool context_is_before(const struct context *context);
