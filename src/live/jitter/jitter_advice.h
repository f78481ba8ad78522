/* Adds advice to a finished run: which settings of this machine to change, given the causes of its gaps. */
#pragma once

#include "analysis/jitter/jitter.h"
#include "kernel/jitter/idle_limit.h"

void jitter_advise(struct jitter *jitter, struct idle_limit idle_limit);
