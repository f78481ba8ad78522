/* Opens a session's events on every thread and CPU of its target, and redirects their output to its rings. */
#pragma once

#include "format/events.h"
#include "kernel/events/keeper.h"
#include "live/session/ring_set.h"
#include "model/health/account.h"

struct event_set {
    /* The events as the kernel delivers them. The side-band event's ids count as the first event's. */
    struct events events;
    VECTOR(int_vector) descriptors;  /* By event, then by thread and CPU. It has -1 where none is open. */
    int_vector side_band;            /* The descriptors of the dummy event that carries side-band records. */
    uint64_t side_band_format;       /* That event's read_format. */
    VECTOR(struct keeper *) keepers; /* They hold side-band descriptors that ulimit -n has no room for. */
    int_vector forbidden;            /* The target's processes that this user may not measure. */
    bool kernel_refused;             /* An event had to be restricted to user space. */
};

/*
 * Opens the events disabled. If the kernel refuses a tracepoint that a wildcard matched, that tracepoint is
 * removed and a note is added.
 */
bool event_set_open(struct event_set *set, struct sampling_options *options, const struct target *target,
                    struct ring_set *rings, text_list *notes, struct error *error);
void event_set_close(struct event_set *set);

void event_set_enable_side_band(const struct event_set *set);
void event_set_enable(const struct event_set *set, bool enabled);
/* Whether all threads that the events were opened on have exited, and so have all tasks that they started. */
bool event_set_targets_gone(const struct event_set *set);

/* One event's totals so far, summed over its threads and CPUs. */
struct event_reading {
    uint64_t count;
    uint64_t enabled, running; /* See `struct event_account`. */
    uint64_t lost;             /* The records that its rings lost. Kernels before 6.0 give 0. */
};
struct event_reading event_set_read(const struct event_set *set, const struct target *target, size_t event);
uint64_t event_set_side_band_lost(const struct event_set *set);
