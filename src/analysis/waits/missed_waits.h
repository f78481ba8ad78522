/* What the estimates of wall time and of locks both assume about the short waits that no poll caught. */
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
 * From 2^19 ns, about half a millisecond, the time that a poll takes is small beside a wait. So the catches
 * say how much was missed. A wait for a CPU on a loaded machine is mostly longer than that too.
 */
enum { FIRST_LONG_STRATUM = 19 };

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
