/*
 * Durations, for percentiles and histograms, in bounded memory: exact up to EXACT_LATENCIES values, then in
 * buckets that are at most 1/32 of their value wide. All zeroes is empty.
 */
#pragma once

#include "base/histogram.h"
#include "base/vector.h"

enum { EXACT_LATENCIES = 1024, LATENCY_BITS = 5 };

struct latencies {
    uint64_t count, least, most;
    uint64_t *buckets;
    u64_vector exact;
    uint64_t sorted; /* the count when they last were */
};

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

/* By nearest rank. There must be a value. */
uint64_t latencies_percentile(struct latencies *latencies, unsigned percent);
/* Adds to counts[n] the values that take n bits. */
void latencies_by_octave(const struct latencies *latencies, uint64_t counts[OCTAVES]);
void latencies_free(struct latencies *latencies);
