/*
 * A call stream as a profile, weighted by net nanoseconds. An interrupt is a root of its own, such as
 * "[hardirq local_timer]", so it widens no function that it hit. Sleep is a frame "[sleep]".
 */
#pragma once

#include "analysis/calls/walk.h"
#include "analysis/profile/collector.h"

/* Of the options, only the contexts count. `label` heads the health notes, or is NULL. */
void profile_add_calls(struct profile *profile, struct call_source *source,
                       const struct call_selection *selection, const struct profile_options *options,
                       const char *label);
