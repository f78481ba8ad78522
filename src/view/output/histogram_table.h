/* A histogram of durations, with a row and a bar for each power of two. */
#pragma once

#include "base/histogram.h"
#include "view/output/table.h"

enum bar_scale { LINEAR_BARS, LOGARITHMIC_BARS };

/*
 * Appends the rows. The table must have four columns: the lower bound, the upper bound, the count and the
 * bar. An octave is the range from one power of two to the next.
 */
void table_add_octaves(struct table *table, const uint64_t octaves[OCTAVES], enum bar_scale scale);
