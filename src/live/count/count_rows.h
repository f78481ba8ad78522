/* Turns the readings of counters into the rows of a result: one for each event in each scope. */
#pragma once

#include "live/count/scopes.h"

/* Adds one run or interval, which ends at the latest reading and took `elapsed` nanoseconds. */
void count_rows_add(struct counts *counts, const struct counters *counters, const struct scopes *scopes,
                    enum counter_span span, uint64_t elapsed);
/*
 * Hides the rows whose count is 0. This is for counts of every thread of the system, since most threads
 * sleep. An unsupported or forbidden event keeps its row in the first scope only.
 */
void count_rows_hide_zeroes(struct counts *counts);
