#include "cli/inputs/call_input.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/input.h"
#include "base/text.h"
#include "cli/console.h"
#include "trace/ftrace/function_graph.h"
#include "trace/pt/calls.h"

#include <unistd.h>

bool parse_microseconds(void *member, const char *text, struct error *error)
{
    return text_to_duration(text, MICROSECOND, member) ||
           FAIL_USAGE(error, "\"%s\" is not a duration: expected a time such as 50us or 2ms", text);
}

struct call_source *call_input_open_graph(struct bytes contents, const char *path, struct error *error)
{
    struct error cause = {0};
    struct call_source *source = function_graph_open(contents, true, &cause);
    if (!source) {
        error_set(error, "cannot read %s: %s", input_name(path), cause.message);
        error_set_remedy(error, "%s", cause.remedy);
    }
    return source;
}

/* Takes ownership of the recording. It is NULL if it could not be opened, and then this fails too. */
static bool open_trace(struct call_input *input, struct recording *recording, struct error *error)
{
    return recording && (input->source = pt_calls_open(recording, error));
}

bool call_input_open(struct call_input *input, struct input_settings *settings, struct error *error)
{
    const char *path = input_single_path(settings, "trace.dat", error);
    struct stat status;
    *input = (struct call_input){0};
    if (!path)
        return false;
    if (input_needs_own_opening(settings, path))
        return open_trace(input, input_open_recording(settings, path, error), error);
    if (!input_map(path, &input->contents, &status, error)) {
        if (!settings->paths.count && access(path, F_OK) != 0)
            error_set_remedy(error, "Make a function graph with: perfglass graph record -- COMMAND");
        return false;
    }
    progress_begin("Reading");
    if (perf_file_has_magic(input->contents))
        return open_trace(input, input_adopt_recording(settings, path, &input->contents, &status, error),
                          error);
    input->source = call_input_open_graph(input->contents, path, error);
    return input->source;
}

void call_input_close(struct call_input *input)
{
    call_source_free(&input->source);
    file_unmap(&input->contents);
}
