/* Finds tracefs, and reads which tracepoints exist and what their formats are. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/*
 * Returns where tracefs is mounted, and mounts it privately if it is not. Returns NULL if this user cannot
 * read it.
 */
const char *tracing_directory(struct error *error);
/* Appends "system:name" for each tracepoint that matches the two globs. */
bool tracing_list(const char *system_pattern, const char *name_pattern, text_list *names,
                  struct error *error);
/* Returns a file, such as "format", of the tracepoint "system:name", or NULL. The caller frees it. */
char *tracing_event_text(const char *tracepoint, const char *file);
/* Returns the tracepoint's number for perf_event_attr.config, or -1 if there is no such tracepoint. */
int64_t tracing_event_id(const char *tracepoint);
