/* Counts of lengths in bins that are at most 1/64 of their value wide. */
#pragma once

#include "base/memory.h"

enum { HISTOGRAM_STEPS = 64, HISTOGRAM_BINS = 59 * HISTOGRAM_STEPS };

static inline size_t histogram_bin(uint64_t value)
{
    if (value < HISTOGRAM_STEPS)
        return value;
    unsigned shift = 57 - (unsigned)__builtin_clzll(value);
    return shift * HISTOGRAM_STEPS + (value >> shift);
}

/* The least value in a bin. */
static inline uint64_t histogram_floor(size_t bin)
{
    return bin < HISTOGRAM_STEPS ? bin
                                 : (HISTOGRAM_STEPS + bin % HISTOGRAM_STEPS) << (bin / HISTOGRAM_STEPS - 1);
}

/* The middle of the bin that holds the value of this rank; 0 if there are no values. */
static inline uint64_t histogram_percentile(const uint64_t *bins, double percent)
{
    uint64_t total = 0, seen = 0;
    for (size_t bin = 0; bin < HISTOGRAM_BINS; bin++)
        total += bins[bin];
    for (size_t bin = 0; total && bin + 1 < HISTOGRAM_BINS; bin++)
        if ((double)(seen += bins[bin]) * 100 >= percent * (double)total)
            return histogram_floor(bin) + (histogram_floor(bin + 1) - histogram_floor(bin)) / 2;
    return 0;
}
