/*
 * Prints calls in the layout of the kernel's function_graph tracer. It adds markers around each interrupt,
 * and a column with each call's duration net of interrupts.
 */
#pragma once

#include "analysis/calls/walk.h"
#include "view/output/sink.h"

/* The optional columns. */
struct graph_columns {
    bool time; /* Each line's timestamp. */
    bool task; /* Each line's command and tid. */
};

void call_graph_print(struct call_source *source, const struct call_selection *selection,
                      struct graph_columns columns, struct sink *sink);
/* Prints stored events of one thread, such as those of a slow call. It prints no heading. */
void call_graph_print_events(const struct call_source *source, const struct call_event *events, size_t count,
                             const struct call_selection *selection, struct graph_columns columns,
                             struct sink *sink);
void call_graph_print_heading(struct graph_columns columns, struct sink *sink);
/* Appends "comm-tid". The caller must still make it printable. */
void output_call_thread(struct output *out, const struct call_thread *thread);
