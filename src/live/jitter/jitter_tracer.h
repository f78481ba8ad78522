/* A run that one of the kernel's own detectors makes. Every setting is put back afterwards. */
#pragma once

#include "live/jitter/jitter_run.h"

/* Begins and finishes `jitter`. */
bool jitter_run_tracer(enum jitter_source source, struct jitter_options *options, struct jitter *jitter,
                       struct error *error);
