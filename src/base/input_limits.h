/* Limits on input that several formats share. docs/limits.md states them all. */
#pragma once

#include "base/memory.h"

enum { LONGEST_LINE_MB = 16, LARGEST_PACKING_RATIO = 10000 };

/* Real data packs some thousand to one at best; a file made to fill memory or disk does better. */
static inline bool packing_is_credible(uint64_t packed, uint64_t unpacked)
{
    return unpacked <= 16 << 20 || unpacked / LARGEST_PACKING_RATIO <= packed;
}
