/* A profile as text and as JSON. */
#pragma once

#include "analysis/profile/call_graph.h"
#include "view/output/table.h"

enum graph_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT };

struct report_options {
    struct sort_order order;
    bool children;         /* order by total, and show it */
    bool total_after_self; /* order by self, and show the total too */
    bool show_samples, show_period;
    double percent_limit;
    bool graphs, callers_first;
    bool relative; /* a graph's shares are of the level above */
    enum graph_value graph_value;
    double graph_limit;
    bool keeps_callers; /* also list the rows that have no samples of their own */
};

/* The rows of one event that reach the limit, at most `most`. Returns the first; the table has one row for
 * each. */
const struct row *report_table(struct table *table, const struct profile *profile, const struct rows *rows,
                               uint32_t event, const struct report_options *options, size_t most);
/* "cpu-clock: 1,234 samples, 1.24 s" */
void report_describe_event(const struct profile_event *event, struct output *out);
/* The name, and "(inlined)" where it is. */
void report_frame_name(const struct frame *frame, struct output *out, size_t columns);

/* Every row, with its call graph. */
void report_print(const struct profile *profile, const struct report_options *options, struct sink *sink);
/* The hottest functions and paths, on one screen. */
void report_print_overview(const struct profile *profile, struct sink *sink);
void report_to_json(const struct profile *profile, const struct report_options *options, struct json *json);
/* The health account, after a word on why there are no rows if there are none. */
void report_print_ending(const struct profile *profile, struct sink *sink, const char *prefix);
