/*
 * kernel.perf_event_max_sample_rate. The kernel lowers it for the whole machine, and for good, when PMU
 * interrupts take more than 25% of the time that it allows between two samples: 2.5 microseconds by default
 * (perf_sample_event_took). Copying a stack can take that long. That is the kernel protecting itself, so
 * perfglass does not undo it, but tells the user.
 */
#pragma once

#include <stdint.h>

int64_t sample_rate_limit(void);
/* If the limit is now below `earlier`, sentences that say so and how to restore it, to be freed; or NULL. */
char *sample_rate_describe_drop(int64_t earlier);
