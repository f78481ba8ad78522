/*
 * Collects a session's samples into a profile that is updated at intervals. It does for `top` what `record`
 * and `report` do together, but without a file.
 */
#pragma once

#include "analysis/profile/code_source.h"
#include "analysis/profile/collector.h"
#include "live/session/pruning.h"
#include "live/waits/live_wall.h"

struct live_profile {
    struct session session;
    struct profile_options options;
    struct live_wall wall;       /* It is zeroed without --wall. */
    struct collector *collector; /* With --wall, it belongs to `wall`. */
    struct profile profile;
    /* Each update multiplies the weight of the earlier samples by this. */
    double decay;
    bool shows_interpreter; /* See `struct naming_options`. */
    bool trusts_any_owner;  /* JIT maps are read whichever user owns them. */
    bool keeps_spots;       /* Fill in `spots`, so that functions can be annotated. */
    /*
     * The samples at each instruction, as of the profile's last update. These counts decay as the profile
     * does. With --wall, a sample is not counted in its callers.
     */
    struct spot_counts spots;
    struct spot_counts pending_spots; /* The same counts for the samples since that update. */

    /* These describe the time between the last two updates. */
    uint64_t interval; /* Its length. */
    uint64_t samples;
    uint64_t dropped; /* The samples that were lost or overwritten. */

    struct pruning pruning;
    uint64_t updated;                     /* The time of the last update. */
    uint64_t pending;                     /* The samples collected since then. */
    uint64_t overwritten;                 /* The samples overwritten unread in the whole session. */
    VECTOR(struct time_balance) balances; /* One for each event, as of the last update. */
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
