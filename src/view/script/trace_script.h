/* A trace's events and the recording's samples in time order, formatted on all cores. */
#pragma once

#include "view/output/sink.h"
#include "view/script/trace_line.h"

struct health trace_script_print(struct pt_trace *trace, const struct script_options *options,
                                 const struct itrace_options *itrace, struct sink *sink);
