/* A live run with a flight recorder beside it. The first gap over the trigger ends both. */
#pragma once

#include "kernel/events/event_spec.h"
#include "live/jitter/jitter_run.h"

/*
 * Takes an open run through to its end, and writes what the recorder holds to `path`. It takes over `events`;
 * if there are none, it records Intel PT, or else what the kernel does in interrupts, as far as this user
 * may. Returns the path that the file got (see destination_settle), to be freed; or NULL on failure.
 */
char *jitter_run_with_snapshot(struct jitter_run *run, event_specs *events, const char *path,
                               struct error *error);
