/*
 * Adds a recording's unseen time, which is CPU time that gave no samples, to a profile. Each reason for it
 * becomes a stack of one frame that has a period but no samples, so every view shows it as it shows any other
 * stack.
 */
#pragma once

#include "analysis/profile/collector.h"

/* The data from which unseen time is assigned to threads and to times. */
struct unseen_source {
    const struct tasks *tasks;
    const struct account *account;
    const struct record_tally *records; /* has each thread's CPU time */
    const struct map *task_periods;     /* see struct collector */
    struct time_range range;            /* the time range of the recording */
};

/* `event` is the recording's index of the event. `context` has the profile's event and the host. */
void profile_add_unseen(struct profile *profile, const struct unseen_source *source, uint32_t event,
                        const struct time_balance *balance, const struct profile_options *options,
                        struct context context);
