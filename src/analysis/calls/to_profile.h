/*
 * Converts a call stream to a profile whose weights are nanoseconds. Each interrupt becomes a root of its
 * own, such as "[hardirq local_timer]", so its time is not added to the function that it interrupted. Time
 * asleep becomes a frame named "[sleep]".
 */
#pragma once

#include "analysis/calls/walk.h"
#include "analysis/profile/collector.h"

/* Only `context_fields` of the options is used. `label` is put before each health note, and may be NULL. */
void profile_add_calls(struct profile *profile, struct call_source *source,
                       const struct call_selection *selection, const struct profile_options *options,
                       const char *label);
