/*
 * Gives the CPU time of each thread that exits, from the READ records of an event with inherit_stat.
 *
 * The kernel writes such a record from the CPU on which the thread exits, into the ring of the event's own
 * CPU. A ring is not safe against two CPUs writing at once: it can stop for good, without a LOST record. So
 * this event has a ring to itself, where that costs only these times. One event is enough for all CPUs,
 * because its enabled time grows wherever its thread runs. All zeroes reports nothing.
 *
 * When the kernel swaps the contexts of two tasks, it exchanges the times of this event with those of the
 * event at the same position in the other context. A child inherits pinned events first, so the position is
 * the same in every context if this event is opened first and is the only pinned one. The event that was
 * opened writes no record, so a thread that exits with it after a swap gives no time.
 */
#pragma once

#include "kernel/events/ring.h"
#include "live/session/sampling.h"
#include "live/session/thread_times.h"

struct exit_times {
    struct ring ring;
    int_vector descriptors; /* One for each of the target's threads. The first owns the ring. */
};

struct exit_time {
    struct task_id thread;
    uint64_t cpu_time;
    uint64_t time; /* Of the exit, on the events' clock. */
};

/* Call it before the other events are opened. Health can do without these times, so it cannot fail. */
void exit_times_open(struct exit_times *exits, const struct sampling_options *options,
                     const struct target *target);
/* Takes the next exit that has been reported. Returns false if there is none. */
bool exit_times_next(struct exit_times *exits, const struct target *target, struct exit_time *exit);
void exit_times_close(struct exit_times *exits);
