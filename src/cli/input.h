/* The options and steps that all commands which read recordings share. */
#pragma once

#include "analysis/profile/from_recording.h"
#include "cli/options.h"
#include "kernel/event_spec.h"
#include "trace/pt/itrace.h"
#include "trace/pt/raw.h"

struct input_settings {
    text_list paths;
    struct naming_options naming;
    struct raw_trace_options raw;
    bool stdio;
    /* Set by the command. */
    bool takes_text;          /* folded stacks and function graphs too */
    const char *const *hosts; /* for each input, instead of the recorded ones; or NULL */
    struct recording **kept;  /* if not NULL, a lone recording is left open there */
};

struct selection_settings {
    struct sample_filter filter;
    enum choice inlines;
    uint64_t max_stack;
    struct itrace_options itrace;
};

extern const struct option_spec input_options[], selection_options[];
/* The parts of the latter: annotate has no stacks, and perf diff has other letters for the first. */
extern const struct option_spec comm_and_cpu_options[], filter_options[], stack_options[];

/* The only input that was named, or `fallback`, or standard input if that is a pipe; NULL if there are
 * several. */
const char *input_single_path(struct input_settings *settings, const char *fallback, struct error *error);
/* Whether it is a directory or a raw trace, which only input_open_recording can read. */
bool input_needs_own_opening(const struct input_settings *settings, const char *path);
struct recording *input_open_recording(const struct input_settings *settings, const char *path,
                                       struct error *error);
/* The same for perf.data that input_map has mapped; takes over `contents`. */
struct recording *input_adopt_recording(const struct input_settings *settings, const char *path,
                                        struct bytes *contents, const struct stat *status,
                                        struct error *error);
bool parse_sort(void *order, const char *text, struct error *error);
bool parse_percent(void *percent, const char *text, struct error *error);
/* Opens the recording's Intel PT trace, if it has one that is wanted or one was asked for. Else `*trace` is
 * NULL. */
bool selection_open_trace(const struct selection_settings *settings, struct recording *recording,
                          struct pt_trace **trace, struct error *error);
/* Prepares the filter for this recording; `*filter` is NULL if it lets everything pass. */
bool selection_prepare(struct selection_settings *settings, const struct recording *recording,
                       const struct sample_filter **filter, struct error *error);
void selection_release(struct selection_settings *settings);

/* Reads every input into a finished profile, merging several by name. Free the profile even if this fails. */
bool input_load_profile(struct input_settings *input, struct selection_settings *selection,
                        struct profile_options options, enum frame_identity identity, struct profile *profile,
                        struct error *error);
