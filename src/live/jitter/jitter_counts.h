/* Tells a run what the kernel's counters say about the interval that is ending. */
#pragma once

#include "live/jitter/jitter_run.h"

/* Without `tell`, only notes where the counters stand. */
void jitter_counts_take(struct jitter_run *run, bool tell);
