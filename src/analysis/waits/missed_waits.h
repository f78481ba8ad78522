/*
 * The recorder polls the blocked threads for their stacks, and so misses many short waits. The estimates of
 * wall time and those of locks make the same assumptions about the missed waits. This file defines them.
 */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

/*
 * Short uncaught waits are pooled: their time is added up, and then divided among similar waits that were
 * caught. A poll catches nearly every wait that is several times as long as its interval. But on a loaded
 * machine a short wait can seem to last a few milliseconds, as the thread then waits for a CPU. So uncaught
 * waits are pooled up to the longer of these two limits. Both were chosen by judgement.
 */
#define LONGEST_POOLED (10 * MILLISECOND)
enum { POOLED_POLL_INTERVALS = 3 };
/*
 * Stratum n holds the waits of 2^n to 2^(n+1) ns. From 2^19 ns, about half a millisecond, a poll takes little
 * time compared with the wait, so the caught waits predict how much was missed. A wait for a CPU on a loaded
 * machine is mostly longer than that too.
 */
enum { FIRST_LONG_STRATUM = 19 };

static inline bool missed_wait_is_pooled(uint64_t length, uint64_t poll_interval)
{
    return length / POOLED_POLL_INTERVALS < MAX(LONGEST_POOLED / POOLED_POLL_INTERVALS, poll_interval);
}

/*
 * For one caught wait, returns the expected total length of the similar waits that the polls missed. The
 * chance that a wait is caught is its length divided by the poll interval.
 */
static inline uint64_t missed_beside_catch(uint64_t length, uint64_t poll_interval)
{
    return subtract_saturating(poll_interval, length);
}
