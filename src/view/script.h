/* A recording's samples in time order, formatted on all cores. */
#pragma once

#include "view/script_line.h"
#include "view/sink.h"

struct health script_print(struct recording *recording, const struct script_options *options,
                           struct sink *sink);
