/* Load latencies in cycles, kept as a count for each value. All zeroes is empty. */
#pragma once

#include "base/map.h"

struct latencies {
    struct map counts;
};

/* Without a count, the rest means nothing. What cannot be computed is NAN. */
struct latency_summary {
    uint64_t count, threshold, minimum, maximum, mode, median;
    double mean, deviation;
};

ALWAYS_INLINE void latencies_add(struct latencies *latencies, uint64_t cycles)
{
    map_put(&latencies->counts, cycles, 0)->value++;
}

/* Adds `part` to `latencies` and empties it. */
void latencies_merge(struct latencies *latencies, struct latencies *part);
/* Of the latencies above `threshold`. */
struct latency_summary latencies_summarise(const struct latencies *latencies, uint64_t threshold);
/* Of those more than three standard deviations above the mean of `all`. */
struct latency_summary latencies_beyond(const struct latencies *latencies, const struct latency_summary *all);
