/*
 * Prints a profile as `report` shows it: tables of rows with their call graphs, a one-screen overview, or
 * JSON.
 */
#pragma once

#include "analysis/profile/call_graph.h"
#include "view/output/table.h"

enum graph_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT };
enum graph_style {
    GRAPH_TREE,
    GRAPH_FRACTAL, /* a tree whose shares are of the level above */
    GRAPH_FLAT,    /* each call chain by itself, with a line for each frame */
    GRAPH_FOLDED,  /* each call chain on one line */
};

/* The columns of report_table. Those of the sort keys follow, in the order of the keys. */
enum report_column {
    COLUMN_CHILDREN,
    COLUMN_SELF,
    COLUMN_TOTAL,
    COLUMN_ESTIMATED,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    FIRST_KEY_COLUMN
};

/* The columns that --fields names, in its order. None is there twice. */
struct report_fields {
    unsigned columns[FIRST_KEY_COLUMN + SORT_KEY_COUNT];
    size_t count; /* 0 chooses the usual columns. */
};

struct report_options {
    struct sort_order order;
    bool children;         /* Sort by the total with callees, and show it first, as perf's --children does. */
    bool total_after_self; /* Sort by self, but show the total too. */
    bool show_samples;
    bool show_period;
    bool hierarchy; /* The rows come from rows_make_hierarchy, and each shows only the key of its level. */
    double percent_limit; /* Rows with a smaller share are left out. */
    bool graphs;          /* Print a call graph below each row. */
    bool callers_first;   /* The graphs go from callers down to callees. */
    enum graph_style graph_style;
    /*
     * If not 0, a graph shows at most this many chains or, as a tree, this many branches at its first level.
     */
    size_t most_chains;
    enum graph_value graph_value;
    double graph_limit; /* Branches with a smaller percentage of all samples are left out. */
    bool keeps_callers; /* Also list the rows that have no samples of their own. */
    bool shows_paths;   /* Name each file by its path. */

    /* Only report_print uses these. */
    struct report_fields fields;
    const char *separator; /* between the columns, or NULL to pad them */
    bool joins_events;     /* Print one table with columns for each event. */
    bool has_perf_layout;  /* Headings and call graphs look as in perf. */
    bool is_quiet;         /* Print no comments: no headings, and no health. */
};

/*
 * Parses --fields into the options' fields, and puts its sort keys before those that the order has. If the
 * text begins with "+", it adds to the usual columns instead.
 */
bool report_fields_parse(const char *text, struct report_options *options, struct error *error);
bool report_fields_have(const struct report_fields *fields, unsigned column);

/* Builds the rows that the options ask for. */
void report_build_rows(struct rows *rows, const struct profile *profile,
                       const struct report_options *options);
/*
 * Fills `table` with at most `most` rows of one event, leaving out those below the percent limit. Returns the
 * first row; the others follow it in the same order as in the table.
 */
const struct row *report_table(struct table *table, const struct profile *profile, const struct rows *rows,
                               uint32_t event, const struct report_options *options, size_t most);
/* Appends a text such as "cpu-clock: 1,234 samples, 1.24 s". */
void report_describe_event(const struct profile_event *event, struct output *out);
/*
 * Appends the frame's name, shortened to `columns`, its line if it has one, and "(inlined)" if it is inlined.
 */
void report_frame_name(const struct frame *frame, struct output *out, size_t columns);

/* Prints every row, with its call graph. */
void report_print(const struct profile *profile, const struct report_options *options, struct sink *sink);
void report_print_graph(const struct profile *profile, const struct rows *rows, const struct row *row,
                        const struct report_options *options, struct sink *sink);
/* Prints the hottest functions and call paths, on one screen. */
void report_print_overview(const struct profile *profile, struct sink *sink);
/* The part of that screen for wall time. The profile must distinguish THREAD_GROUP_FIELDS. */
void report_print_wall(const struct profile *profile, uint32_t event, size_t lines, size_t columns,
                       struct sink *sink);
void report_to_json(const struct profile *profile, const struct report_options *options, struct json *json);
/* Prints the health summary. If the report has no rows, it first says why. */
void report_print_ending(const struct profile *profile, struct sink *sink, const char *prefix);
