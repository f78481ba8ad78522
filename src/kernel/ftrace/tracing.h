/* Reading tracefs: which tracepoints exist, and how they are described. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* Where tracefs is mounted, mounting it if need be; NULL with the reason if this user cannot read it. */
const char *tracing_directory(struct error *error);
/* Appends "system:name" for each tracepoint that matches the two globs. */
bool tracing_list(const char *system_pattern, const char *name_pattern, text_list *names,
                  struct error *error);
/* A file of a tracepoint "system:name", such as "format", to be freed; or NULL. */
char *tracing_event_text(const char *tracepoint, const char *file);
/* -1 if there is no such tracepoint. */
int64_t tracing_event_id(const char *tracepoint);
