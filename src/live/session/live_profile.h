/* A session's samples as a profile that is brought up to date now and then: `record` and `report` without a
 * file. */
#pragma once

#include "analysis/profile/collector.h"
#include "live/session/pruning.h"

struct live_profile {
    struct session session;
    struct profile_options options;
    struct collector *collector;
    struct profile profile;
    double decay; /* what an update leaves of the earlier samples' weight */

    /* Of the last interval. */
    uint64_t interval, samples, dropped;

    struct pruning pruning;
    uint64_t next_refresh; /* when JIT entries may be indexed anew */
    size_t jit_unloadings; /* as of when the collector last forgot its names */
    uint64_t updated, pending, overwritten;
    VECTOR(struct time_balance) balances; /* by event, as of the last update */
};

/*
 * Opens the session and starts the command. Samples are collected while run_loop runs on `session.run`.
 * Either all events overwrite their rings, or none does. Close the profile even if this fails.
 */
bool live_profile_open(struct live_profile *live, struct sampling_options *options, char *const *command,
                       int command_output, struct error *error);
/* Makes a new `profile`, with its health, from the old one and the samples since. */
void live_profile_update(struct live_profile *live);
void live_profile_close(struct live_profile *live);
