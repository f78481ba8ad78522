/*
 * Watches kernel.perf_event_max_sample_rate. The kernel lowers it permanently, for the whole machine, when
 * PMU interrupts take more than 25% of the time that it allows between two samples: 2.5 microseconds by
 * default (perf_sample_event_took). Copying a stack can take that long. The kernel does this to protect
 * itself, so perfglass does not undo it, but informs the user.
 */
#pragma once

#include <stdint.h>

int64_t sample_rate_limit(void);
/*
 * If the limit is now below `earlier`, returns a message on how to restore it, which the caller frees.
 * Otherwise returns NULL.
 */
char *sample_rate_describe_drop(int64_t earlier);
