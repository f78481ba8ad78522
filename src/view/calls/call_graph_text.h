/* Calls in the layout of the kernel's function graph, with interrupts bracketed and net time beside gross. */
#pragma once

#include "analysis/calls/walk.h"
#include "view/output/sink.h"

struct graph_columns {
    bool time, task;
};

void call_graph_print(struct call_source *source, const struct call_selection *selection,
                      struct graph_columns columns, struct sink *sink);
/* Kept events of one thread, without a heading. */
void call_graph_print_events(const struct call_source *source, const struct call_event *events, size_t count,
                             const struct call_selection *selection, struct graph_columns columns,
                             struct sink *sink);
void call_graph_print_heading(struct graph_columns columns, struct sink *sink);
/* "comm-tid", not yet made printable. */
void output_call_thread(struct output *out, const struct call_thread *thread);
