/* The files that `jitter` reads. */
#pragma once

#include "analysis/jitter/jitter.h"
#include "cli/input.h"

/* Begins and finishes the run, from a saved one, a tracer's text, or an Intel PT trace with setup.threshold.
 */
bool jitter_read_input(struct input_settings *input, struct jitter *jitter, struct error *error);
/* Appends what a flight recorder's file holds around a gap, as `script` prints it. */
bool jitter_read_snapshot(const struct input_settings *input, const char *path, const struct gap *gap,
                          text_list *lines, struct error *error);
