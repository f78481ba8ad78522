/* Adds the kernel's counts of interrupts, SMIs and throttling in each interval to a run's result. */
#pragma once

#include "live/jitter/jitter_run.h"

/* Reads the counts. With `adds`, their growth since the last call is added to the result. */
void jitter_counts_take(struct jitter_run *run, bool adds);
