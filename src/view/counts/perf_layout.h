/* The text and the JSON of `stat` in the layout of perf stat. Only counts_view.c calls these. */
#pragma once

#include "model/counts/ratios.h"
#include "view/counts/counts_view.h"

/* Each prints one interval, or else the totals. */
void perf_layout_print_text(const struct counts_printer *printer, const struct counts *counts);
void perf_layout_print_json(const struct counts_printer *printer, const struct counts *counts);

/* A ratio as perf shows it. */
struct perf_metric {
    double value;
    const char *unit; /* It is empty if there is no ratio. */
    int places;
    bool is_percent;
};

struct perf_metric perf_metric_of(const struct counts *counts, struct count_row row);
/*
 * Returns the state's name in perf's terms. perf never prints "not permitted", and parsers would take that
 * for a malformed number.
 */
const char *perf_state_name(enum count_state state);
