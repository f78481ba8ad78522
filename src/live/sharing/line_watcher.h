/*
 * While a recorder takes timer samples, puts watchpoints on the suspect lines: one line at a time, for a few
 * hits in each thread, within a budget that grows with the CPU time sampled.
 */
#pragma once

#include "live/record/recorder.h"

struct line_watcher;

/* Sets the options' context, and their hooks for samples, turns and the file's end. */
struct line_watcher *line_watcher_attach(struct recorder_options *options);
void line_watcher_free(struct line_watcher *watcher);
