/*
 * Finds out why the kernel refused an event or a ring, and what the user can do about it.
 *
 * The errno is not enough: a seccomp filter, a sysctl and a security module can all give the same one.
 * So this module makes a few harmless calls whose answers separate the causes, and names only the one that
 * applies. Every command, and `doctor`, takes its reasons from here.
 */
#pragma once

#include "kernel/events/event_spec.h"
#include "kernel/tasks/target.h"

/* Says why event_spec_open failed with `cause`, and what to do. Returns false. */
bool event_explain_failure(const struct event_spec *spec, const struct target *target, int tid, int cause,
                           struct error *error);
/* Like event_is_available for sampling, but says why not. */
bool event_check_available(const char *text, bool system_wide, struct error *error);
/* Whether this process may open any event at all. If not, says why. */
bool events_check_allowed(struct error *error);

/*
 * Says why `count` buffers of `size` bytes each could not be mapped, and what to do. `what` names them, as in
 * "the trace buffers". Returns false.
 */
bool ring_explain_failure(const char *what, size_t size, size_t count, int cause, struct error *error);

/*
 * Returns only the sysctl command at the end of an error's remedy. In a container, or if the remedy has no
 * such command, returns the whole remedy.
 */
const char *refusal_shortest_remedy(const struct error *error);
