/* A histogram of durations, with a row and a bar for each power of two. */
#pragma once

#include "base/histogram.h"
#include "view/output/table.h"

enum bar_scale { LINEAR_BARS, LOGARITHMIC_BARS };

/* The table has four columns: from, below, the count and the bar. */
void table_add_octaves(struct table *table, const uint64_t octaves[OCTAVES], enum bar_scale scale);
