/*
 * The estimate for the short waits that no poll caught. They are pooled for each thread, and the pool is
 * shared out among its caught waits by how likely each was to be missed.
 */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

/*
 * A poll catches nearly every wait that is several times as long as its interval. On a loaded machine, a
 * short wait can seem to last a few milliseconds, as the thread then waits for a CPU. So uncaught waits are
 * pooled up to the longer of these.
 */
#define LONGEST_POOLED (10 * MILLISECOND)
enum { POOLED_POLL_INTERVALS = 3 };
/*
 * The caught waits of a thread stand for at most this many times the pooled time that their lengths suggest.
 * Beyond that, the polls have missed waits of some other kind. The value is a choice, not a measurement.
 */
#define MOST_EXTRAPOLATION 10.0

static inline bool missed_wait_is_pooled(uint64_t length, uint64_t poll_interval)
{
    return length / POOLED_POLL_INTERVALS < MAX(LONGEST_POOLED / POOLED_POLL_INTERVALS, poll_interval);
}

/*
 * The expected time of the waits like a caught one that were not caught. A poll catches a wait with a chance
 * of its length divided by the poll's interval.
 */
static inline uint64_t missed_beside_catch(uint64_t length, uint64_t poll_interval)
{
    return subtract_saturating(poll_interval, length);
}

/* Scales those expected times, whose sum for the thread is `missed`, to its pool. */
static inline double missed_time_factor(double pool, double missed)
{
    return missed > 0 ? MIN(pool / missed, MOST_EXTRAPOLATION) : 0;
}
