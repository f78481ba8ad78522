/* The options that all commands which measure live share. */
#pragma once

#include "cli/options.h"
#include "live/record/recorder.h"

/* For a struct target_options, and for a struct sampling_options. */
extern const struct option_spec target_option_specs[], sampling_option_specs[];
/* The part of the latter that says what to sample and how often. */
extern const struct option_spec sampling_rate_specs[];

bool parse_events_option(void *specs, const char *text, struct error *error);
/* Refuses a command line that names nothing to measure. `verb` is "record", "count" or the like. */
bool target_is_given(const struct target_options *target, char **command, const char *verb,
                     struct error *error);
/* A new recording gets the monotonic clock, which jitdump files and the wall clock can be related to. */
void sampling_default_clock(struct sampling_options *options);
/* Chooses the default file and clock. The recorder will print its warnings and, unless `quiet`, what it
 * samples. */
void recorder_set_defaults(struct recorder_options *recorder, bool quiet);
/* A command that could not be run gives 126 or 127, as in a shell. */
int status_of_failed_run(int command_status, const struct error *error);
