/* Parses the comma-separated argument of report's -g, which says how call graphs are printed. */
#pragma once

#include "cli/options.h"
#include "kernel/events/event_spec.h"
#include "view/profile/report.h"

/* As in perf report, call graphs leave out the branches below this percentage. */
#define DEFAULT_GRAPH_LIMIT 0.5

struct graph_settings {
    bool given;
    bool none;
    bool by_line; /* set by the word "srcline" */
    enum graph_style style;
    enum choice callers_first;
    enum graph_value value;
    bool has_limit;
    double limit;         /* the first number in the argument: the lowest percentage shown */
    uint64_t most_chains; /* the second number in the argument, or 0 */
};

option_parser parse_graph;
