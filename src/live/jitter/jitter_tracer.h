/*
 * Runs `jitter` with one of the kernel's tracers: hwlat, osnoise or timerlat. Every setting is restored
 * afterwards.
 */
#pragma once

#include "live/jitter/jitter_run.h"

/* Measures until the plan's duration has passed or a signal ends the run, and fills in `jitter`. */
bool jitter_run_tracer(enum jitter_source source, struct jitter_options *options, struct jitter *jitter,
                       struct error *error);
