/* Says what a recording of waits lacks, both at the end of `record` and when the file is read. */
#pragma once

#include "model/health/health.h"

/* `limits` has the bits of `enum wait_limit`. */
void health_note_wait_limits(struct health *health, uint64_t limits);
