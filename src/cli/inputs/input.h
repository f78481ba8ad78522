/*
 * The options that choose a command's input and the sources of its symbols, and the functions that open that
 * input as a recording.
 */
#pragma once

#include "cli/options.h"
#include "kernel/events/event_spec.h"
#include "model/recording.h"
#include "trace/pt/raw.h"

struct input_settings {
    text_list paths;
    struct naming_options naming;
    struct raw_trace_options raw;
    bool stdio;
    enum choice demangle;
    /* The command sets the remaining members. They are not options. */
    /* A bit for each sort key that the user asked for. Every input must have the data for these keys. */
    unsigned sort_keys;
    size_t before_count; /* In a comparison, how many of the paths form the earlier side. Otherwise 0. */
    /*
     * If this is not NULL and there is only one input, its open recording is stored here, and later loads
     * reuse it.
     */
    struct recording **kept;
    struct bytes *kept_text; /* The same for the contents of text or pprof. */
};

#define INTERPRETER_FRAMES_HELP "Also show the C functions of the Python interpreter"
extern const struct option_spec input_options[];
/* The part of input_options for a command that looks up no symbols: -i and -f. */
extern const struct option_spec input_file_options[];

/*
 * The input to read if none was named: "-" if standard input is a pipe with data, and otherwise `fallback`.
 */
const char *input_default_path(const char *fallback);
/*
 * Returns the input that was named, or else the default path. If several were named, it returns NULL with an
 * error.
 */
const char *input_single_path(struct input_settings *settings, const char *fallback, struct error *error);
/*
 * Whether the input is a directory or a raw trace. Those cannot be mapped with input_map, so they need
 * input_open_recording.
 */
bool input_needs_own_opening(const struct input_settings *settings, const char *path);
struct recording *input_open_recording(const struct input_settings *settings, const char *path,
                                       struct error *error);
/* Opens a perf.data file that input_map has already mapped. Takes ownership of `contents`. */
struct recording *input_adopt_recording(const struct input_settings *settings, const char *path,
                                        struct bytes *contents, const struct stat *status,
                                        struct error *error);
