/*
 * The use of one kernel tracer, such as function_graph or hwlat: in a private instance where the kernel
 * allows that, otherwise at the top level of tracefs. Everything that is changed through here is put back by
 * tracer_release, at exit, on a fatal signal, or after kill -9 by the next tracer_claim.
 *
 *     claim; set and enable_event ...; start; read or open ...; stop; release
 *
 * One claim exists on a machine at a time. File names are relative, such as "osnoise/cpus".
 */
#pragma once

#include "base/error.h"

struct tracer;

/* Fails if the kernel lacks this tracer, or if somebody's tracing would be disturbed. Tracing is off. */
struct tracer *tracer_claim(const char *name, struct error *error);
/* Whether the claim cleaned up after a killed run. */
bool tracer_cleaned_up(const struct tracer *tracer);

/*
 * Replaces a setting: the instance's file if it has one, otherwise the top level's. A list has one item a
 * line, and "" empties it. On failure errno says why.
 */
bool tracer_set(struct tracer *tracer, const char *file, const char *value, struct error *error);
bool tracer_set_number(struct tracer *tracer, const char *file, uint64_t value, struct error *error);
/* Limits tracing to these CPUs, through tracing_cpumask. */
bool tracer_set_cpus(struct tracer *tracer, const int *cpus, size_t count, struct error *error);
/* "system:name"; either part may be "*". */
bool tracer_enable_event(struct tracer *tracer, const char *tracepoint, struct error *error);

/* Makes the tracer current and switches tracing on. */
bool tracer_start(struct tracer *tracer, struct error *error);
/* Switches tracing off; the buffers stay readable. */
void tracer_stop(struct tracer *tracer);

/* A file's text without its final newline, to be freed; or NULL. */
char *tracer_read(struct tracer *tracer, const char *file);
/* Opens a file such as "trace_pipe" for reading without blocking, until the release closes it; or -1. */
int tracer_open(struct tracer *tracer, const char *file);

/* Takes NULL too, and suits CLEANUP. */
void tracer_release(struct tracer **tracer);
