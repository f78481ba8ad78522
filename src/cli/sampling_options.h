/* The options that all commands which measure live share. */
#pragma once

#include "cli/options.h"
#include "live/recorder.h"

/* For a struct target_options, and for a struct sampling_options. */
extern const struct option_spec target_option_specs[], sampling_option_specs[];

bool parse_events_option(void *specs, const char *text, struct error *error);
/* A new recording gets the monotonic clock, which jitdump files and the wall clock can be related to. */
void sampling_default_clock(struct sampling_options *options);
/* Prints what is being sampled and how, and the session's notes. */
void session_announce(const struct session *session);
