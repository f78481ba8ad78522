/*
 * Reads the capabilities of the intel_pt PMU, to choose defaults for an event's terms and to check the
 * user's.
 */
#pragma once

#include "kernel/events/event_spec.h"

#define INTEL_PT "intel_pt"

/*
 * Sets the terms that the user left out to the finest timing that the CPU supports. Fails if the user gave a
 * value that it lacks.
 */
bool intel_pt_configure(struct event_spec *spec, struct error *error);
/* Sets `error` to the reason why this machine has no intel_pt PMU, and returns false. */
bool intel_pt_explain_absence(struct error *error);
/* Returns the decimal number in a sysfs file of the PMU, or 0 if there is no such file. */
uint64_t intel_pt_number(const char *file);
