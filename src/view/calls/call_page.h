/* Writes the HTML page of `graph report`: a zoomable timeline of the calls, and the summary's tables. */
#pragma once

#include "analysis/calls/summary.h"
#include "analysis/calls/timeline.h"
#include "view/output/sink.h"

void call_page_print(struct call_summary *summary, const struct call_timeline *timeline,
                     const struct call_selection *selection, const char *title, struct sink *sink);
