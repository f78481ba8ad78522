/*
 * Opens the input of `graph report` as a source of calls. It can be ftrace text, a trace.dat file, or an
 * Intel PT recording.
 */
#pragma once

#include "cli/inputs/input.h"
#include "trace/ftrace/call_stream.h"

struct call_input {
    struct bytes contents; /* The mapped file, which `source` may point into. */
    struct call_source *source;
};

/* Call call_input_close even if this fails. */
bool call_input_open(struct call_input *input, struct input_settings *settings, struct error *error);
void call_input_close(struct call_input *input);
/* Opens a mapped file that holds a function graph. Returns NULL with an error if it cannot be read. */
struct call_source *call_input_open_graph(struct bytes contents, const char *path, struct error *error);

/* An option parser for a duration, in which a bare number means microseconds. It stores nanoseconds. */
bool parse_microseconds(void *member, const char *text, struct error *error);
