/*
 * Confirms with watchpoints which cache lines are contended, while a recorder takes timer samples. It works
 * in rounds: each watches one suspect line (suspects.h) in all threads that use it, for a few hits in each
 * thread. The rounds stay within a budget of CPU time, which grows with the CPU time sampled.
 */
#pragma once

#include "live/record/recorder.h"

struct line_watcher;

/*
 * Sets the options' context, and their hooks on_sample, on_poll and on_finishing. The on_finishing hook also
 * calls report_inputs_add.
 */
struct line_watcher *line_watcher_attach(struct recorder_options *options);
void line_watcher_free(struct line_watcher *watcher);
