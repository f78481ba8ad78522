/* Fits a whole list of events to the kernel, the PMUs and the target, before any of them is opened. */
#pragma once

#include "kernel/events/event_spec.h"
#include "kernel/tasks/target.h"

/*
 * On a hybrid CPU, an event has a copy for each kind of core. This removes the copies for cores that the
 * target does not include, and rewrites the attributes of those that this kernel would refuse. Doing it again
 * changes nothing.
 */
void event_plan_for_counting(event_specs *specs, const struct target *target);
/*
 * Does the same, and more. cycles becomes cpu-clock where there is no PMU. A group loses :S where new tasks
 * could not inherit it, and loses :P on AMD. Each spec's `given_up` says what was changed.
 */
void event_plan_for_sampling(event_specs *specs, const struct target *target);
