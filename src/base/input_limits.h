/* Limits on input that several formats share. docs/limits.md states them all. */
#pragma once

#include "base/memory.h"

enum { LONGEST_LINE_MB = 16, LARGEST_PACKING_RATIO = 10000 };

/* Up to 16 MB, any ratio is harmless. */
static inline bool packing_is_within(uint64_t packed, uint64_t unpacked, unsigned ratio)
{
    return unpacked <= 16 << 20 || unpacked / ratio <= packed;
}

/*
 * Whether the sizes of compressed data are believable. Real data compresses by a few thousand to one at best,
 * so a higher ratio means a file made to fill memory or disk.
 */
static inline bool packing_is_credible(uint64_t packed, uint64_t unpacked)
{
    return packing_is_within(packed, unpacked, LARGEST_PACKING_RATIO);
}
