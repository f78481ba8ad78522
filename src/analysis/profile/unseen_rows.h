/*
 * Adds a recording's unseen time to a profile. Each reason becomes a stack of one frame that has a period but
 * no samples, so every view shows it as it shows any other stack.
 */
#pragma once

#include "analysis/profile/collector.h"

/* What says whose the unseen time is, and when it was used. */
struct unseen_source {
    const struct tasks *tasks;
    const struct account *account;
    const struct record_tally *records; /* has each thread's CPU time */
    const struct map *task_periods;     /* see struct collector */
    struct time_range range;            /* of the recording */
};

/* `event` is the recording's index of the event. `context` has the profile's event and the host. */
void profile_add_unseen(struct profile *profile, const struct unseen_source *source, uint32_t event,
                        const struct time_balance *balance, const struct profile_options *options,
                        struct context context);
