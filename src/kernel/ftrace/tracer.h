/*
 * Claims and configures one kernel tracer, such as function_graph or hwlat. It runs in a private instance
 * where the kernel allows that, and otherwise at the top level of tracefs. Every setting that is changed
 * here is restored by tracer_release, at exit, on a fatal signal, or after kill -9 by a guardian process. If
 * that is killed too, the next tracer_claim restores them.
 *
 *     tracer_claim, tracer_set..., tracer_start, tracer_read or tracer_open, tracer_stop, tracer_release
 *
 * Only one claim can exist on a machine at a time. File names are relative, such as "osnoise/cpus".
 */
#pragma once

#include "base/error.h"

struct tracer;

/*
 * Returns the tracer with tracing off. Returns NULL if the kernel lacks it, or if another user's tracing
 * would be disturbed.
 */
struct tracer *tracer_claim(const char *name, struct error *error);
/*
 * Whether a killed run has left settings in the tracefs at `directory` that no process is about to restore.
 */
bool tracer_was_left_behind(const char *directory);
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
/* `tracepoint` is "system:name", and either part may be "*". */
bool tracer_enable_event(struct tracer *tracer, const char *tracepoint, struct error *error);

/* Makes the tracer current and switches tracing on. */
bool tracer_start(struct tracer *tracer, struct error *error);
/* Switches tracing off; the buffers stay readable. */
void tracer_stop(struct tracer *tracer);

/* Returns a file's text without its final newline, or NULL. The caller frees it. */
char *tracer_read(struct tracer *tracer, const char *file);
/* Opens a file such as "trace_pipe" for non-blocking reads, or returns -1. tracer_release closes it. */
int tracer_open(struct tracer *tracer, const char *file);

/* Restores all settings and frees the tracer. `*tracer` may be NULL, so this can be used with CLEANUP. */
void tracer_release(struct tracer **tracer);
