/* The words of report's -g, which say how call graphs are printed. */
#pragma once

#include "cli/options.h"
#include "kernel/events/event_spec.h"
#include "view/profile/report.h"

/* As in perf report, call graphs leave out the branches below this percentage. */
#define DEFAULT_GRAPH_LIMIT 0.5

struct graph_settings {
    bool given;
    bool none;
    bool by_line; /* "srcline" */
    enum graph_style style;
    enum choice callers_first;
    enum graph_value value;
    bool has_limit;
    double limit;         /* the first number */
    uint64_t most_chains; /* the second number, or 0 */
};

option_parser parse_graph;
