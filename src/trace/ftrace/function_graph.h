/* A kernel function graph, or any other ftrace output, as a source of calls: trace.dat or text. */
#pragma once

#include "trace/ftrace/call_stream.h"

/* Whether these bytes are trace.dat or hold ftrace text near their start. */
bool function_graph_recognise(struct bytes contents);

/*
 * The contents must outlive the source. If they `are_mapped` by file_map, their memory is given back as they
 * are read. The error's message completes "cannot read FILE: ".
 */
struct call_source *function_graph_open(struct bytes contents, bool are_mapped, struct error *error);

/* The two formats. */
bool graph_text_recognise(struct bytes contents, size_t searched);
struct call_source *graph_text_open(struct bytes contents, bool are_mapped);
struct call_source *graph_dat_open(struct bytes contents, bool are_mapped, struct error *error);

enum { RELEASE_STEP = 4 << 20 };
