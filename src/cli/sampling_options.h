/*
 * The options of the commands that measure a running program or system, and the helpers that those commands
 * share.
 */
#pragma once

#include "cli/options.h"
#include "live/record/recorder.h"

/* The options of a struct target_options, and those of a struct sampling_options. */
extern const struct option_spec target_option_specs[], sampling_option_specs[];
/* The subset of sampling_option_specs that says how to sample, but not which events, tasks or CPUs. */
extern const struct option_spec sampling_rate_specs[];

bool parse_events_option(void *specs, const char *text, struct error *error);
/* `member` is an int64_t, which gets nanoseconds, or -1 to wait for --control. */
bool parse_delay(void *member, const char *text, struct error *error);
/* `member` is a struct sampling_options. */
bool parse_call_graph(void *member, const char *text, struct error *error);
/* Refuses a command line that names nothing to measure. `verb` is "record", "count" or the like. */
bool target_is_given(const struct target_options *target, char **command, const char *verb,
                     struct error *error);
/*
 * Applies the defaults that depend on the name under which the program was started (see conventions.h). It
 * also chooses CLOCK_MONOTONIC, unless the user or an event needs another clock. jitdump files use
 * CLOCK_MONOTONIC, and it can be converted to wall-clock time.
 */
void sampling_set_defaults(struct sampling_options *options);
/*
 * Chooses the default file and clock, and makes the recorder print its warnings. Unless `quiet` is set, it
 * also announces what it samples.
 */
void recorder_set_defaults(struct recorder_options *recorder, bool quiet);
/* The exit status after a failure. As in a shell, it is 126 or 127 if the program could not be started. */
int status_of_failed_run(int command_status, const struct error *error);
