/* A session's events, opened on every thread and CPU of its target and joined to its rings. */
#pragma once

#include "format/events.h"
#include "kernel/events/keeper.h"
#include "live/session/ring_set.h"
#include "model/health/account.h"

struct event_set {
    /* As the kernel delivers them. The side-band event's ids count as the first event's. */
    struct events events;
    VECTOR(int_vector) descriptors; /* by event, then by thread and CPU; -1 where it is not open */
    int_vector side_band;
    uint64_t side_band_format;       /* its read_format */
    VECTOR(struct keeper *) keepers; /* of the side-band events, where descriptors are short */
    int_vector forbidden;            /* the target's processes that this user may not measure */
    bool kernel_refused;
};

/* Specs that a pattern matched and the kernel refuses are removed, with a note. */
bool event_set_open(struct event_set *set, struct sampling_options *options, const struct target *target,
                    struct ring_set *rings, text_list *notes, struct error *error);
void event_set_close(struct event_set *set);

void event_set_enable_side_band(const struct event_set *set);
void event_set_enable(const struct event_set *set, bool enabled);
/* Whether every thread that was attached to, and all that they started, has exited. */
bool event_set_targets_gone(const struct event_set *set);

/* One event's totals so far, summed over its threads and CPUs. */
struct event_reading {
    uint64_t count;
    uint64_t enabled, running; /* as in struct event_account */
    uint64_t lost;             /* records that its rings lost, where the kernel can tell */
};
struct event_reading event_set_read(const struct event_set *set, const struct target *target, size_t event);
uint64_t event_set_side_band_lost(const struct event_set *set);
