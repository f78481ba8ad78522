/*
 * Writes a self-contained HTML page: a style sheet, the data as one JSON object, and the script that draws
 * it. The build joins each page's modules into one string (embed.py, and `page_files` in meson.build). Names
 * from a recording reach the page only as JSON, and the scripts put them only into text nodes, so they can
 * never become markup.
 */
#pragma once

#include "model/health/health.h"
#include "view/output/table.h"

/*
 * Writes the start of the page and opens its data object, with the title and health already in it. The caller
 * adds further members, and then calls page_end.
 */
struct json page_begin(struct sink *sink, const char *title, const struct health *health);
/*
 * Adds a member that describes the table's columns, in the form that describedTable in shared/table.js reads.
 * Only the columns with `on_page` are included. The table needs no cells.
 */
void page_describe_table(struct json *json, const char *key, const struct table *table);
/* The same for the columns that `add_columns` adds to an empty table. */
void page_describe_columns(struct json *json, const char *key, void (*add_columns)(struct table *table));
/*
 * JavaScript's numbers cannot hold every timestamp in nanoseconds. So this adds "epoch_seconds", which is
 * `first_time` rounded down to a whole second, and returns it in nanoseconds. The caller writes its times
 * relative to that.
 */
uint64_t page_add_epoch(struct json *json, uint64_t first_time);
void page_end(struct json *json, const char *script);

/* Appends untrusted text to HTML or SVG, made printable and with markup characters escaped. */
void output_markup(struct output *out, const char *text);
