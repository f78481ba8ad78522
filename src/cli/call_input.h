/* An input of `graph report`, whatever its format, as a source of calls. */
#pragma once

#include "cli/input.h"
#include "trace/ftrace/call_stream.h"

struct call_input {
    struct bytes contents;
    struct call_source *source;
};

/* Close it even if this fails. */
bool call_input_open(struct call_input *input, struct input_settings *settings, struct error *error);
void call_input_close(struct call_input *input);
/* Opens mapped contents that are a function graph, or says why they cannot be read. */
struct call_source *call_input_open_graph(struct bytes contents, const char *path, struct error *error);

/* For options: a duration, where a bare number is microseconds. */
bool parse_microseconds(void *member, const char *text, struct error *error);
