/* Fits a whole list of events to the kernel, the PMUs and the target, before any of them is opened. */
#pragma once

#include "kernel/events/event_spec.h"
#include "kernel/tasks/target.h"

/*
 * Removes the copies of an event for kinds of core that the target does not include, and restates those that
 * this kernel would not understand. Doing it again changes nothing.
 */
void event_plan_for_counting(event_specs *specs, const struct target *target);
/*
 * The same; and cycles becomes cpu-clock where there is no PMU, and a group that new tasks could not inherit
 * with :S is sampled without it. On AMD, a group does without :P. Each spec's `given_up` says what was
 * changed.
 */
void event_plan_for_sampling(event_specs *specs, const struct target *target);
