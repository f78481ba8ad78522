/* Writes the tracefs settings that `graph record` needs. */
#pragma once

#include "kernel/ftrace/tracer.h"
#include "live/graph/graph_recorder.h"

/* Configures the claimed tracer, and appends the tracepoints whose formats the recording must carry. */
bool graph_set_up(struct tracer *tracer, const struct graph_options *options, const struct target *target,
                  text_list *tracepoints, struct error *error);
