#include "trace/function_graph.h"

#include "format/trace_dat.h"

enum { SEARCHED_TO_RECOGNISE = 1 << 16, SEARCHED_TO_OPEN = 1 << 24 };

bool function_graph_recognise(struct bytes contents)
{
    bool is_text = contents.size && !memchr(contents.data, 0, MIN(contents.size, 256));
    return trace_dat_recognise(contents) ||
           (is_text && graph_text_recognise(contents, SEARCHED_TO_RECOGNISE));
}

static bool explain_other_format(struct bytes contents, struct error *error)
{
    static const struct {
        const char *magic, *what, *remedy;
    } formats[] = {
        {"\x1f\x8b", "compressed with gzip", "Read it with: zcat FILE | perfglass graph report -i -"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd",
         "Read it with: zstdcat FILE | perfglass graph report -i -"},
        {"\xfd\x37zXZ", "compressed with xz", "Read it with: xzcat FILE | perfglass graph report -i -"},
        {"\xff\xfe", "UTF-16 text",
         "Read it with: iconv -f UTF-16 -t UTF-8 FILE | perfglass graph report -i -"},
        {"\xfe\xff", "UTF-16 text",
         "Read it with: iconv -f UTF-16 -t UTF-8 FILE | perfglass graph report -i -"},
        {"PERFILE2", "a perf.data recording without a trace of calls",
         "Read it with: perfglass report -i FILE"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].magic);
        if (contents.size >= length && memcmp(contents.data, formats[i].magic, length) == 0) {
            error_set(error, "it is %s", formats[i].what);
            error_set_remedy(error, "%s", formats[i].remedy);
            return true;
        }
    }
    return false;
}

struct call_source *function_graph_open(struct bytes contents, bool are_mapped, struct error *error)
{
    if (trace_dat_recognise(contents))
        return graph_dat_open(contents, are_mapped, error);
    if (explain_other_format(contents, error))
        return NULL;
    if (graph_text_recognise(contents, SEARCHED_TO_OPEN))
        return graph_text_open(contents, are_mapped);
    error_set(error, contents.size ? "it is neither a trace.dat nor text with lines of ftrace output"
                                   : "it is empty");
    error_set_remedy(error, "Make a function graph with: perfglass graph record -- COMMAND");
    return NULL;
}
