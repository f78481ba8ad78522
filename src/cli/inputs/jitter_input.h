/* Reads the files of `jitter`: its input with -i, and the snapshot that it has just recorded. */
#pragma once

#include "analysis/jitter/jitter.h"
#include "cli/inputs/input.h"

/*
 * Fills `jitter` with a finished run. The input can be a saved run, the text of a kernel tracer, or an Intel
 * PT trace. `threshold` is the shortest gap to find in a trace, and is ignored for the other inputs.
 */
bool jitter_read_input(struct input_settings *input, struct gap_length threshold, struct jitter *jitter,
                       struct error *error);
/* Appends the events that a flight recorder's file has around a gap, in the format of `script`. */
bool jitter_read_snapshot(const struct input_settings *input, const char *path, const struct gap *gap,
                          text_list *lines, struct error *error);
