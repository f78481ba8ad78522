/* What to change on this machine, given a finished run's causes and the settings as they stand. */
#pragma once

#include "analysis/jitter/jitter.h"

void jitter_advise(struct jitter *jitter);
