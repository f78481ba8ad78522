/*
 * Finds causes for the time in gaps that tracing has left unexplained. It tries, in this order: a counter (of
 * SMIs or interrupts, say) whose increase matches a group of gaps, a common period, and a common length.
 * Events that have been matched to gaps are subtracted from their count, so that they explain nothing twice.
 */
#pragma once

#include "analysis/jitter/jitter.h"

/* The first pass, over all the gaps of one interval. */
void infer_recent(struct jitter *jitter, struct gap_window *window);
/*
 * The second pass, over the gaps of many intervals that the first pass left unexplained. It finds causes that
 * are rare or have a long period.
 */
void infer_leftover(struct jitter *jitter, struct gap_window *window);

#define THROTTLING_NAME "cgroup throttling"
#define TICK_NAME "timer tick"
