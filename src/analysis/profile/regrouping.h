/* Rebuilds a profile's tree for the options of `report` that look at whole stacks: --parent and
 * --hide-unresolved. */
#pragma once

#include "analysis/profile/profile.h"

#include <regex.h>

/* The parent of the stacks in which no function matches, as perf calls it. */
#define OTHER_PARENT "[other]"

struct regrouping {
    /* If not NULL, each stack's context gets as its `parent` a function of the stack that matches this. */
    const regex_t *parent_pattern;
    bool takes_outermost; /* If several match, the parent is the outermost and not the innermost. */
    bool drops_unnamed; /* Drop the samples in code without a name, and such frames from the other stacks. */
};

/* The profile must have no time buckets. It is finished again afterwards. */
void profile_regroup(struct profile *profile, const struct regrouping *how);
