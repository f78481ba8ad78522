/*
 * Shows a c2c report: as text, as JSON, as an HTML page, and in the terminal browser. A "line" is a cache
 * line.
 */
#pragma once

#include "analysis/sharing/sharing.h"
#include "view/output/json.h"

/* The default report describes this many cache lines. */
enum { VERDICT_LINES = 3 };

/* The default report: the worst cache lines with advice, within 100 columns. */
void sharing_print_verdict(const struct sharing *sharing, struct sink *sink);
/* The reports of --stats, --types and --full. */
void sharing_print_totals(const struct sharing *sharing, struct sink *sink);
void sharing_print_types(const struct sharing *sharing, struct sink *sink);
void sharing_print_full(const struct sharing *sharing, struct sink *sink);

/*
 * The following are parts of those reports, for the browser. The first two append printable text without a
 * newline. `with_pareto` lists every access to the line, as perf c2c's Pareto table does.
 */
void sharing_summarise(const struct sharing *sharing, struct output *out);
void sharing_summarise_line(const struct sharing *sharing, const struct shared_line *line,
                            struct output *out);
void sharing_print_line(const struct sharing *sharing, const struct shared_line *line, struct sink *sink,
                        bool with_pareto);
void sharing_print_line_body(const struct sharing *sharing, const struct shared_line *line, struct sink *sink,
                             bool with_pareto);
void sharing_print_tables(const struct sharing *sharing, struct sink *sink);

void sharing_to_json(const struct sharing *sharing, struct json *json);
void sharing_write_page(const struct sharing *sharing, const char *title, struct sink *sink);
bool sharing_browse(const struct sharing *sharing, bool colour, struct error *error);
