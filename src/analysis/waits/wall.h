/*
 * Builds the event "wall", in which every nanosecond of every thread is running, runnable or blocked.
 *
 * The lengths come from each thread's schedule, and are exact. The stacks come from CPU samples and from the
 * waits that were caught, which means that a poll or a sample of the context switch recorded their stack. A
 * caught wait counts with its own length. The time of the short waits that were not caught is divided among
 * the thread's caught waits, as an estimate (wait_estimates.h). What remains is shown without a stack. Each
 * stack of a thread that is not running ends in a frame that marks its state, such as [runnable].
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
    struct tracepoints *tracepoints; /* It may be NULL. */
    const struct profile_options *options;
};

struct wall *wall_new(const struct wall_setup *setup);
void wall_free(struct wall *wall);
/*
 * Makes the wall add its CPU samples to `event` of the histogram. It does not add all wall time, because the
 * histogram would then show only how many threads existed at each moment.
 */
void wall_keep_histogram(struct wall *wall, struct time_histogram *histogram, uint32_t event);

/* Adds a record of any kind. Records must come in time order, after they have been applied to the machine. */
void wall_add(struct wall *wall, const struct typed_record *typed);
/*
 * Moves the time since the last call into the profile, with the open intervals counted as far as `until`.
 * `periods_per_ns` converts the periods of cycles to time, and is 0 if that is not known.
 */
void wall_drain(struct wall *wall, struct profile *profile, uint64_t until, double periods_per_ns);
/* Returns the time drained so far, in nanoseconds, summed over all threads that are not idle. */
double wall_active_time(const struct wall *wall);
/* Adds notes to `health` on what is estimated or missing in the time drained so far. */
void wall_check(const struct wall *wall, struct health *health);

/* Returns the collector that unwinds and counts the samples of wall_add, with its resolver and its tally. */
struct collector *wall_collector(struct wall *wall);
/* Drops the cached function names, as collector_forget_names does for a collector. */
void wall_forget_names(struct wall *wall);
