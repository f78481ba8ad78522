/* The options that all commands which measure live share. */
#pragma once

#include "cli/options.h"
#include "live/recorder.h"

/* For a struct target_options, and for a struct sampling_options. */
extern const struct option_spec target_option_specs[], sampling_option_specs[];
/* The part of the latter that says what to sample and how often. */
extern const struct option_spec sampling_rate_specs[];

bool parse_events_option(void *specs, const char *text, struct error *error);
/* A new recording gets the monotonic clock, which jitdump files and the wall clock can be related to. */
void sampling_default_clock(struct sampling_options *options);
/* Prints what is being sampled and how, and the session's notes. */
void session_announce(const struct session *session);
/* The same, as a recorder's on_start. */
void announce_recording(void *context, struct recorder *recorder);
/* A command that could not be run gives 126 or 127, as in a shell. */
int status_of_failed_run(int command_status, const struct error *error);
