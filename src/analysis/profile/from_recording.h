/* Adding a recording's samples to a profile, on all cores. */
#pragma once

#include "analysis/profile/collector.h"
#include "model/recording.h"

/* Events merge by name with those of earlier recordings. `label` heads this one's notes, or is NULL. */
void profile_add_recording(struct profile *profile, struct recording *recording,
                           const struct profile_options *options, const char *label);
/* The profile's event for each of `events`, to be freed. */
uint32_t *profile_add_events(struct profile *profile, const struct events *events);
