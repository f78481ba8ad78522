/*
 * Loads a command's inputs as one profile. Each input can be a recording, `perf script` text,
 * folded stacks, pprof or a function graph.
 */
#pragma once

#include "analysis/profile/from_recording.h"
#include "cli/inputs/input.h"
#include "cli/inputs/selection.h"

/*
 * Reads every input into a finished profile. With several inputs, functions are matched by name and file.
 * Free the profile even if this fails.
 */
bool input_load_profile(struct input_settings *input, struct selection_settings *selection,
                        struct profile_options options, enum frame_identity identity, struct profile *profile,
                        struct error *error);
