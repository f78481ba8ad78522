/*
 * Gives the CPU time of each thread that exits, from the READ records of an event with inherit_stat.
 *
 * The kernel writes such a record from the CPU on which the thread exits, into the ring of the event's own
 * CPU. A ring is not safe against two CPUs writing at once: it can stop for good, without a LOST record. So
 * this event has a ring to itself, where that costs only these times. One event is enough for all CPUs,
 * because its enabled time grows wherever its thread runs. All zeroes reports nothing.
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

/* Health can do without these times, so this cannot fail. */
void exit_times_open(struct exit_times *exits, const struct sampling_options *options,
                     const struct target *target);
/* Takes the next exit that has been reported. Returns false if there is none. */
bool exit_times_next(struct exit_times *exits, struct exit_time *exit);
void exit_times_close(struct exit_times *exits);
