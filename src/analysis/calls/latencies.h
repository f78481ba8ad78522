/*
 * Collects durations for percentiles and histograms, in bounded memory. The first EXACT_LATENCIES values are
 * kept exactly. After that, all go into buckets that are at most 1/32 of their value wide. A zeroed struct is
 * empty.
 */
#pragma once

#include "base/histogram.h"
#include "base/vector.h"

enum { EXACT_LATENCIES = 1024, LATENCY_BITS = 5 };

struct latencies {
    uint64_t count, least, most;
    uint64_t *buckets; /* NULL while the values are in `exact` */
    u64_vector exact;
    uint64_t sorted; /* what `count` was when `exact` was last sorted */
};

/* The slow path of latencies_add. */
void latencies_add_exact(struct latencies *latencies, uint64_t value);

ALWAYS_INLINE void latencies_add(struct latencies *latencies, uint64_t value)
{
    if (LIKELY(latencies->buckets))
        latencies->buckets[histogram_bin(value, LATENCY_BITS)]++;
    else
        latencies_add_exact(latencies, value);
    latencies->count++;
    latencies->least = MIN(latencies->least, value);
    latencies->most = MAX(latencies->most, value);
}

/* Uses the nearest-rank method. There must be at least one value. */
uint64_t latencies_percentile(struct latencies *latencies, unsigned percent);
/* Adds to counts[n] the number of values that are n bits long. */
void latencies_by_octave(const struct latencies *latencies, uint64_t counts[OCTAVES]);
void latencies_free(struct latencies *latencies);
