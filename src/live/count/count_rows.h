/* Turns the readings of counters into the rows of a result: one for each event in each scope. */
#pragma once

#include "live/count/scopes.h"

/* Adds one run or interval, which ends at the latest reading and took `elapsed` nanoseconds. */
void count_rows_add(struct counts *counts, const struct counters *counters, const struct scopes *scopes,
                    enum counter_span span, uint64_t elapsed);
/* For a split into all threads of the system, most of which sleep. A missing event keeps one row. */
void count_rows_hide_zeroes(struct counts *counts);
