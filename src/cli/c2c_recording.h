/*
 * The recording half of c2c. It uses hardware memory events where they can show contention, and otherwise
 * timer samples together with watchpoints.
 */
#pragma once

#include "cli/options.h"
#include "live/record/recorder.h"
#include "live/sharing/memory_events.h"

enum sample_source { SOURCE_ANY, SOURCE_HARDWARE, SOURCE_TIMER };

struct c2c_record_settings {
    struct recorder_options recorder;
    struct memory_event_options memory;
    enum sample_source source;
    bool lists_events;
    bool quiet;
};

/*
 * memory_sampling_options has the options that `c2c record` and `mem record` spell in the same way.
 * c2c_record_options includes them.
 */
extern const struct option_spec memory_sampling_options[], c2c_record_options[];

/* Parses -t of perf mem into a struct memory_operations. */
bool parse_memory_operations(void *member, const char *text, struct error *error);

/* Prints the memory events, for --list-events. Returns the exit status. */
int c2c_list_events(const struct c2c_record_settings *settings, struct error *error);
/* Returns whether a recording was written. In either case, it sets `*status` to the exit status. */
bool c2c_make_recording(struct c2c_record_settings *settings, char **command, int *status,
                        struct error *error);
/* The `run` and `release` of a command that only records, and whose settings are a c2c_record_settings. */
int c2c_run_recording(void *argument, char **command, struct error *error);
void c2c_release_recording(void *settings);
