/* A trace's events as perf's script text, or as JSON. Each thread needs a printer of its own. */
#pragma once

#include "analysis/listing/listing.h"
#include "view/script/script_line.h"

enum synthetic {
    SYNTHETIC_INSTRUCTIONS,
    SYNTHETIC_BRANCHES,
    SYNTHETIC_WRITE,
    SYNTHETIC_FREQUENCY,
    SYNTHETIC_COUNT
};

/* What all printers share. */
struct trace_layout {
    struct pt_trace *trace;
    const struct script_options *options;
    const struct itrace_options *itrace;
    struct event events[SYNTHETIC_COUNT];
    unsigned fields[SYNTHETIC_COUNT];
    unsigned name_width;
    bool needs_stacks; /* then one printer must see all items, in order */
};

struct trace_printer {
    const struct trace_layout *layout;
    struct script_printer *script;
    struct pt_stacks stacks;
    struct pt_thread *thread;
    struct sample sample; /* that `start` was made for */
    bool passes;          /* the filter lets it */
    struct output start;
    struct map texts;
    struct arena arena;
    size_t indent_width;
};

/* Free the names of its events with trace_layout_free. */
void trace_layout_init(struct trace_layout *layout, struct pt_trace *trace,
                       const struct script_options *options, const struct itrace_options *itrace);
void trace_layout_free(struct trace_layout *layout);

struct trace_printer *trace_printer_new(const struct trace_layout *layout);
void trace_printer_free(struct trace_printer *printer);
/* Appends to printer->script->out. */
void trace_print_slice(struct trace_printer *printer, const struct pt_slice *slice,
                       struct listing_state state);
