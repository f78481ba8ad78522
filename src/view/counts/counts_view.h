/*
 * Prints the results of `stat` as text, as separated values or as JSON. Each form has a layout of our own,
 * and one for the parsers of perf's output.
 */
#pragma once

#include "model/counts/counts.h"
#include "model/health/health.h"
#include "view/output/json.h"

enum counts_form { COUNTS_AS_TEXT, COUNTS_AS_SEPARATED_VALUES, COUNTS_AS_JSON };

struct counts_printer {
    struct sink *sink;
    enum counts_form form;
    const char *separator;
    bool has_run_table; /* Text lists the elapsed time of each run. */
    bool groups_digits; /* Text separates thousands. In perf's layout, the separator comes from the locale. */
    uint64_t warm_ups;

    bool has_perf_layout;
    const char *subject; /* What perf's heading says was measured, such as "'make -j8'". */
    const char *cgroup;  /* The cgroup that perf names in each row, or NULL. */

    /* These start zeroed. */
    uint64_t intervals; /* How many have been printed. */
    struct json json;
};

void counts_print_interval(struct counts_printer *printer, const struct counts *interval);
/*
 * Prints the totals, and ends the output. If intervals were printed, the totals appear only in perfglass's
 * own JSON layout.
 */
void counts_print_totals(struct counts_printer *printer, const struct counts *totals,
                         const struct health *health);
/*
 * Prints a sentence so that a parser of the same stream can skip it: after "# ", or as an object of its own.
 */
void counts_print_note(const struct counts_printer *printer, const char *note);
