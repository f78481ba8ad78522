/* Adds named samples to a profile: those of `perf script` text, folded stacks and pprof. */
#pragma once

#include "analysis/profile/collector.h"
#include "model/imports/named_samples.h"

/*
 * Reads `source` into the profile. The caller sets only the name in `samples`. Afterwards `samples` describes
 * the input, and the caller merges its health into the profile's. Free `samples` even if this fails.
 */
bool profile_import(struct profile *profile, named_samples_reader *read, void *source,
                    const struct profile_options *options, struct named_samples *samples,
                    struct error *error);
