/* Which file a command reads, where its names come from, and how it is opened. */
#pragma once

#include "cli/options.h"
#include "model/recording.h"
#include "trace/pt/raw.h"

struct input_settings {
    text_list paths;
    struct naming_options naming;
    struct raw_trace_options raw;
    bool stdio;
    /* Set by the command. */
    bool takes_text;     /* folded stacks and function graphs too */
    size_t before_count; /* if not 0, this is a comparison, and that many of the paths are its earlier side */
    struct recording **kept; /* if not NULL, a lone recording is left open there */
};

extern const struct option_spec input_options[];

/* `fallback`, or "-" if standard input is a pipe with something in it. */
const char *input_default_path(const char *fallback);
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
