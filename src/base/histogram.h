/*
 * Log-linear histograms: each power of two (an octave) is divided into 2^`bits` bins of equal width. A
 * histogram is a plain array of HISTOGRAM_BINS(bits) counts.
 */
#pragma once

#include "base/memory.h"

#define HISTOGRAM_BINS(bits) ((size_t)(65 - (bits)) << (bits))
enum { OCTAVES = 65 };

ALWAYS_INLINE size_t histogram_bin(uint64_t value, unsigned bits)
{
    unsigned shift = 63 - bits - (unsigned)__builtin_clzll(value | 1ULL << bits);
    return ((size_t)shift << bits) + (value >> shift);
}

/* The least value in a bin. */
static inline uint64_t histogram_floor(size_t bin, unsigned bits)
{
    size_t shift = subtract_saturating(bin >> bits, 1);
    return (bin - (shift << bits)) << shift;
}

/* The middle of the bin that holds the value of this rank. Ranks count from 1, up to the number of values. */
static inline uint64_t histogram_at_rank(const uint64_t *bins, unsigned bits, uint64_t rank)
{
    size_t bin = 0;
    for (; rank > bins[bin]; bin++)
        rank -= bins[bin];
    return histogram_floor(bin, bits) + (histogram_floor(bin + 1, bits) - histogram_floor(bin, bits)) / 2;
}

/* Adds to octaves[n] the number of values that are n bits long. */
static inline void histogram_by_octave(const uint64_t *bins, unsigned bits, uint64_t octaves[OCTAVES])
{
    for (size_t bin = 0; bin < HISTOGRAM_BINS(bits); bin++)
        octaves[histogram_bin(histogram_floor(bin, bits), 0)] += bins[bin];
}
