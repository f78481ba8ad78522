#include "trace/ftrace/function_graph.h"

#include "base/input.h"
#include "format/trace_dat.h"

/*
 * How many bytes are searched for a line of ftrace text: few while the format is being guessed, and more once
 * the user has asked for a graph. These values were chosen by judgement, not measured.
 */
enum { SEARCHED_TO_RECOGNISE = 1 << 16, SEARCHED_TO_OPEN = 1 << 24 };

bool function_graph_recognise(struct bytes contents)
{
    bool is_text = contents.size && !memchr(contents.data, 0, MIN(contents.size, 256));
    return trace_dat_recognise(contents) ||
           (is_text && graph_text_recognise(contents, SEARCHED_TO_RECOGNISE));
}

struct call_source *function_graph_open(struct bytes contents, bool are_mapped, struct error *error)
{
    if (trace_dat_recognise(contents))
        return graph_dat_open(contents, are_mapped, error);
    if (!input_check_text(contents, "it", error))
        return NULL;
    if (graph_text_recognise(contents, SEARCHED_TO_OPEN))
        return graph_text_open(contents, are_mapped);
    error_set(error, contents.size ? "it is neither a trace.dat nor text with lines of ftrace output"
                                   : "it is empty");
    error_set_remedy(error, "Make a function graph with: perfglass graph record -- COMMAND");
    return NULL;
}
