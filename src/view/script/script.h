/* A recording's samples in time order, formatted on all cores. */
#pragma once

#include "view/output/sink.h"
#include "view/script/script_line.h"

struct health script_print(struct recording *recording, const struct script_options *options,
                           struct sink *sink);

/* These write what comes before and after the samples. trace_script.c uses them too. */
void script_begin(const struct script_options *options, struct sink *sink);
void script_end(const struct script_options *options, const struct health *health, struct sink *sink);
