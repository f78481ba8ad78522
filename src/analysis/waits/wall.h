/*
 * Makes the event "wall", in which every nanosecond of every thread is running, runnable or blocked.
 *
 * The lengths come from each thread's schedule, and are exact. The stacks come from CPU samples and from the
 * waits that were caught. A caught wait counts with its own length. The short waits that were not caught are
 * pooled, and shared out among the thread's caught waits as an estimate (wait_estimates.h). What remains
 * becomes a row of its own. Each stack of a thread that is not running ends in a frame that marks its state.
 *
 * The same code serves files (wall_recording.h) and live sessions. It is not thread-safe.
 */
#pragma once

#include "analysis/profile/collector.h"
#include "model/tasks/schedule_events.h"

/* All of these must outlive the wall. */
struct wall_setup {
    struct machine *machine;
    const struct events *events;
    struct tracepoints *tracepoints; /* or NULL */
    const struct profile_options *options;
};

struct wall *wall_new(const struct wall_setup *setup);
void wall_free(struct wall *wall);

/* Adds a record of any kind. Records must come in time order, after the machine has taken them. */
void wall_add(struct wall *wall, const struct typed_record *typed);
/*
 * Moves the time since the last call into the profile, with the open intervals counted as far as `until`.
 * `periods_per_ns` converts the periods of cycles to time, and is 0 if that is not known.
 */
void wall_drain(struct wall *wall, struct profile *profile, uint64_t until, double periods_per_ns);
/* The time that has been drained, of all threads but the idle ones, in nanoseconds. */
double wall_active_time(const struct wall *wall);
/* Adds what is to be said about all the time that has been drained. */
void wall_check(const struct wall *wall, struct health *health);

/* The collector that walks and counts the samples of wall_add. It has their resolver and their tally. */
struct collector *wall_collector(struct wall *wall);
/* As collector_forget_names. */
void wall_forget_names(struct wall *wall);
