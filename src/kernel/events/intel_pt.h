/* The intel_pt PMU: the terms that this CPU takes, and the best of them. */
#pragma once

#include "kernel/events/event_spec.h"

#define INTEL_PT "intel_pt"

/* Gives the terms that the user left out the finest timing on offer, and refuses those that the CPU lacks. */
bool intel_pt_configure(struct event_spec *spec, struct error *error);
/* Says why there is no such PMU. Returns false. */
bool intel_pt_explain_absence(struct error *error);
/* A file of the PMU that holds a decimal number, or 0. */
uint64_t intel_pt_number(const char *file);
