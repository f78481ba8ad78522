/*
 * Statistics of load latencies in cycles. They are exact, since each value has a count. A zeroed struct is
 * empty.
 */
#pragma once

#include "base/map.h"

struct load_latencies {
    struct map counts;
};

/* If `count` is 0, the rest means nothing. A mean or deviation that cannot be computed is NAN. */
struct latency_summary {
    uint64_t count, threshold, minimum, maximum, mode, median;
    double mean, deviation;
};

ALWAYS_INLINE void load_latencies_add(struct load_latencies *latencies, uint64_t cycles)
{
    map_put(&latencies->counts, cycles, 0)->value++;
}

/* Adds `part` to `latencies` and empties it. */
void load_latencies_merge(struct load_latencies *latencies, struct load_latencies *part);
/* Summarises the latencies above `threshold`. */
struct latency_summary load_latencies_summarise(const struct load_latencies *latencies, uint64_t threshold);
/* Summarises the latencies that are more than three standard deviations above the mean of `all`. */
struct latency_summary load_latencies_beyond(const struct load_latencies *latencies,
                                             const struct latency_summary *all);
