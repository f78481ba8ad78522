/*
 * Opens a kernel function graph, or any other ftrace output, as a source of calls. It may be trace.dat or
 * text.
 */
#pragma once

#include "trace/ftrace/call_stream.h"

/* Whether these bytes are trace.dat or hold ftrace text near their start. */
bool function_graph_recognise(struct bytes contents);

/*
 * The contents must outlive the source. If they `are_mapped` by file_map, their memory is given back as they
 * are read. The error's message completes "cannot read FILE: ".
 */
struct call_source *function_graph_open(struct bytes contents, bool are_mapped, struct error *error);

/* The functions above choose between these, which are in graph_text.c and graph_dat.c. */
bool graph_text_recognise(struct bytes contents, size_t searched);
struct call_source *graph_text_open(struct bytes contents, bool are_mapped);
struct call_source *graph_dat_open(struct bytes contents, bool are_mapped, struct error *error);

/*
 * Memory that has been read is given back in steps of this size, which was chosen by judgement, not measured.
 */
enum { RELEASE_STEP = 4 << 20 };
