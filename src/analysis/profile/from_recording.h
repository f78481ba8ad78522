/* Adds a recording's samples to a profile, using all cores. */
#pragma once

#include "analysis/profile/collector.h"
#include "model/recording.h"

/*
 * Events are merged by name with those of earlier recordings. `label` is put before each health note, and may
 * be NULL.
 */
void profile_add_recording(struct profile *profile, struct recording *recording,
                           const struct profile_options *options, const char *label);
/*
 * Adds the events that are new. Returns the profile's index for each of `events`, in an array that the caller
 * frees.
 */
uint32_t *profile_add_events(struct profile *profile, const struct events *events);
