/* Describes this machine and this command line, for the feature sections of a recording. */
#pragma once

#include "format/features.h"
#include "format/tracepoint/tracepoints.h"
#include "live/session/sampling.h"

void host_features_describe(struct features *features, const struct sampling_options *options);
/* Collects the descriptions of these tracepoints ("system:name"). */
void host_tracing_source(struct tracing_source *source, const text_list *tracepoints);
