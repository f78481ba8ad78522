/*
 * Prints an Intel PT trace merged with the recording's own samples in time order, for `script`. All cores
 * format text.
 */
#pragma once

#include "view/output/sink.h"
#include "view/script/trace_line.h"

/* Returns the health of the samples and of the decoding. */
struct health trace_script_print(struct pt_trace *trace, const struct script_options *options,
                                 const struct itrace_options *itrace, struct sink *sink);
