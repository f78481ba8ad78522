/*
 * Prints the samples of an Intel PT trace as perf script does, or as JSON. Each thread needs a printer of
 * its own.
 */
#pragma once

#include "analysis/listing/trace_lister.h"
#include "view/script/script_line.h"

/* What all printers share. */
struct trace_layout {
    struct synthesis synthesis;
    const struct script_options *options;
    unsigned fields[SYNTHETIC_COUNT]; /* the fields to print for each kind of sample */
    unsigned name_width;              /* the length of the longest event name that is shown */
};

struct trace_printer {
    const struct trace_layout *layout;
    struct script_printer *script;
    struct trace_lister lister;
    struct output start; /* the start of a line, up to the event's name, for the lister's current sample */
    struct map texts;    /* from an address and its block to a struct prepared in `arena` */
    struct arena arena;
    size_t indent_width; /* the current width of the callindent column */
};

void trace_layout_init(struct trace_layout *layout, struct pt_trace *trace,
                       const struct script_options *options, const struct itrace_options *itrace);
void trace_layout_free(struct trace_layout *layout);

struct trace_printer *trace_printer_new(const struct trace_layout *layout, const struct script_plan *plan);
void trace_printer_free(struct trace_printer *printer);
/* Appends to printer->script->out. */
void trace_print_slice(struct trace_printer *printer, const struct pt_slice *slice,
                       struct listing_state state);
