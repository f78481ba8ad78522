/* Runs `jitter` together with a flight recorder. The first gap above the trigger ends both. */
#pragma once

#include "kernel/events/event_spec.h"
#include "live/jitter/target_run.h"

/*
 * Runs an open run to its end, and writes the recorder's latest records to `path`. It takes ownership of
 * `events`. If there are none, it records Intel PT if it can, or else the tracepoints of interrupts, or else
 * page faults. Returns the path that the file got (see destination_settle), which the caller frees, or NULL
 * on failure.
 */
char *jitter_run_with_snapshot(struct jitter_run *run, event_specs *events, const char *path,
                               struct error *error);
/* The same for the user's threads. */
char *target_run_with_snapshot(struct target_run *run, event_specs *events, const char *path,
                               struct error *error);
