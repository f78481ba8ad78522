/* Finds out why the kernel refused to open an event, and what the user can do about it. */
#pragma once

#include "kernel/event_spec.h"
#include "kernel/target.h"

/* Says why event_spec_open failed with `cause`, and what to do. Returns false. */
bool event_explain_failure(const struct event_spec *spec, const struct target *target, int tid, int cause,
                           struct error *error);
