/* A trace's events and the recording's samples in time order, formatted on all cores. */
#pragma once

#include "view/sink.h"
#include "view/trace_line.h"

struct health trace_script_print(struct pt_trace *trace, const struct script_options *options,
                                 const struct itrace_options *itrace, struct sink *sink);
