/*
 * Explains what tracing has left of the gaps in a window: by counts that match a group of them, by their
 * period, or at least by their length. What a count explains is taken out of it.
 */
#pragma once

#include "analysis/jitter/jitter.h"

/* For all the gaps of an interval. */
void infer_recent(struct jitter *jitter, struct gap_window *window);
/* For what that has left over a longer time. */
void infer_leftover(struct jitter *jitter, struct gap_window *window);

#define THROTTLING_NAME "cgroup throttling"
#define TICK_NAME "timer tick"
