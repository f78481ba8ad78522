/*
 * Gives the CPU time of each thread that exits, from the READ records of events with inherit_stat.
 *
 * The kernel writes such a record from the CPU on which the thread exits, into the ring of the event's own
 * CPU. A ring is not safe against two CPUs writing at once: it can stop for good, without a LOST record. So
 * these events have rings of their own. If such a ring stops, only the exit times are lost.
 *
 * If tasks do not swap their event contexts (own_contexts.h), one event is enough for all CPUs, because its
 * enabled time grows wherever its thread runs. In a swap, the kernel exchanges each event's times with those
 * of the event at the same position in the other context. Then more is needed:
 *
 * - There is an event for each CPU, because only the running time is up to date at a swap.
 * - They are opened first, and no other event is pinned. A child inherits pinned events first, so each has
 * the same position in every context.
 *
 * Only inherited events write a record. So no time is reported for a thread that, after a swap, exits with
 * the events that perfglass itself opened. A zeroed struct reports nothing.
 */
#pragma once

#include "kernel/events/ring.h"
#include "live/account/thread_times.h"
#include "live/session/sampling.h"

struct exit_times {
    VECTOR(struct ring) rings; /* There is one for each CPU, or one for all. */
    int_vector descriptors;
    struct map partial; /* Maps a tid to the `struct exit_time` that lacks some CPU's record so far. */
};

struct exit_time {
    struct task_id thread;
    uint64_t cpu_time;
    uint64_t time;  /* Of the exit, on the events' clock. */
    size_t records; /* How many records it was summed from. */
};

/* The locked memory that the other rings should leave. */
size_t exit_times_locked_size(const struct target *target);
/*
 * Call it before the other events are opened. It reports no failure, because the health can be assessed
 * without these times.
 */
void exit_times_open(struct exit_times *exits, const struct sampling_options *options,
                     const struct target *target);
/* Takes the next exit that has been reported. Returns false if there is none. */
bool exit_times_next(struct exit_times *exits, const struct target *target, struct exit_time *exit);
void exit_times_close(struct exit_times *exits);
