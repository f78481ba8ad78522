/* Adds named samples to a profile: those of `perf script` text, folded stacks and pprof. */
#pragma once

#include "analysis/profile/collector.h"
#include "model/imports/named_samples.h"

/*
 * Reads `source` into the profile. `samples` needs only its name, and afterwards describes the input; free it
 * even if this fails. The caller merges its health.
 */
bool profile_import(struct profile *profile, named_samples_reader *read, void *source,
                    const struct profile_options *options, struct named_samples *samples,
                    struct error *error);
