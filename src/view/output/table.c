#include "view/output/table.h"

#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

/*
 * Widths in terminal columns. Padding stops at WIDEST_PADDED_TEXT, so that one very long name does not push
 * the later columns to the right in every row.
 */
enum { GAP = 2, NARROWEST_TEXT = 12, WIDEST_PADDED_TEXT = 80 };
/* Where room is short, about a screenful of rows has the first claim to it. */
enum { FIRST_ROWS = 24 };

void table_column(struct table *table, const char *key, const char *title)
{
    vector_push(&table->columns, (struct column){.key = key, .title = title});
}

void table_free(struct table *table)
{
    vector_free(&table->columns);
    vector_free(&table->cells);
    arena_free(&table->texts);
}

static void add_number(struct table *table, enum cell_type type, uint64_t number)
{
    vector_push(&table->cells, (struct cell){.type = type, .number = number});
}

static void add_real(struct table *table, enum cell_type type, double real)
{
    vector_push(&table->cells, (struct cell){.type = isfinite(real) ? type : CELL_EMPTY, .real = real});
}

void table_empty(struct table *table)
{
    add_number(table, CELL_EMPTY, 0);
}

void table_text(struct table *table, const char *text)
{
    vector_push(&table->cells, (struct cell){.type = text ? CELL_TEXT : CELL_EMPTY, .text = text});
}

void table_format(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);
    table_text(table, arena_text(&table->texts, text, strlen(text)));
}

void table_figure(struct table *table, const char *text)
{
    vector_push(&table->cells,
                (struct cell){.type = CELL_FIGURE, .text = arena_text(&table->texts, text, strlen(text))});
}

void table_count(struct table *table, uint64_t number)
{
    add_number(table, CELL_COUNT, number);
}

void table_nonzero(struct table *table, uint64_t number)
{
    add_number(table, number ? CELL_COUNT : CELL_EMPTY, number);
}

void table_signed(struct table *table, int64_t number)
{
    add_number(table, CELL_SIGNED, (uint64_t)number);
}

void table_share(struct table *table, double part, double whole)
{
    add_real(table, CELL_PERCENT, whole > 0 ? percent_of(part, whole) : NAN);
}

void table_real(struct table *table, double number)
{
    add_real(table, CELL_REAL, number);
}

void table_duration(struct table *table, uint64_t nanoseconds)
{
    add_number(table, CELL_DURATION, nanoseconds);
}

void table_address(struct table *table, uint64_t address)
{
    add_number(table, CELL_ADDRESS, address);
}

void table_bool(struct table *table, bool value)
{
    add_number(table, CELL_BOOL, value);
}

static void cell_format(const struct cell *cell, struct output *out, size_t columns)
{
    switch (cell->type) {
    case CELL_EMPTY:
        break;
    case CELL_TEXT:
    case CELL_FIGURE:
        output_fitted(out, cell->text, columns);
        break;
    case CELL_COUNT:
        output_decimal(out, cell->number, 0, ' ');
        break;
    case CELL_SIGNED:
        output_signed(out, (int64_t)cell->number, 0);
        break;
    case CELL_PERCENT:
        output_percent(out, cell->real, 0);
        break;
    case CELL_REAL:
        output_format(out, "%.1f", cell->real);
        break;
    case CELL_DURATION:
        output_duration(out, (double)cell->number);
        break;
    case CELL_ADDRESS:
        output_text(out, "0x");
        output_hex(out, cell->number, 0);
        break;
    case CELL_BOOL:
        output_text(out, cell->number ? "yes" : "no");
        break;
    }
}

void table_indent_last(struct table *table, size_t spaces)
{
    AUTO_OUTPUT struct output text = {0};
    output_repeat(&text, ' ', spaces);
    cell_format(&table->cells.items[--table->cells.count], &text, SIZE_MAX);
    table_format(table, "%s", output_string(&text));
}

/*
 * Narrows the widest text column, one character at a time, until a row fits in `columns`. With
 * `spares_first_rows`, it stops before any of the first rows would be shortened.
 */
static void narrow_to(struct table *table, size_t columns, bool spares_first_rows)
{
    size_t total = 0;
    vector_each(column, &table->columns)
        total += column->title ? GAP + column->width : 0;
    for (; total > columns; total--) {
        struct column *widest = NULL;
        vector_each(column, &table->columns)
            if (column->title && column->is_text &&
                column->width > MAX(NARROWEST_TEXT, strlen(column->title)) &&
                (!spares_first_rows || column->width > column->first_width) &&
                (!widest || column->width > widest->width))
                widest = column;
        if (!widest)
            return;
        widest->width--;
    }
}

void table_measure(struct table *table, size_t columns)
{
    AUTO_OUTPUT struct output text = {0};
    for (size_t index = 0; index < table->columns.count; index++) {
        struct column *column = &table->columns.items[index];
        column->width = column->title ? MAX(strlen(column->title), column->least_width) : 0;
        for (size_t i = index; column->title && i < table->cells.count; i += table->columns.count) {
            text.size = 0;
            cell_format(&table->cells.items[i], &text, SIZE_MAX);
            column->is_text |= table->cells.items[i].type == CELL_TEXT;
            if (text.size > column->width)
                column->width = MAX(column->width, text_width(text.data, text.size));
            if (i < FIRST_ROWS * table->columns.count)
                column->first_width = column->width;
        }
        if (!columns)
            column->width = MIN(column->width, WIDEST_PADDED_TEXT);
    }
    table->shortens = columns;
    if (!columns)
        return;
    narrow_to(table, columns, true);
    narrow_to(table, columns, false);
}

/* Pads what was appended since `start` to the column's width. */
static void align(struct output *out, size_t start, const struct column *column)
{
    size_t size = out->size - start,
           padding = subtract_saturating(column->width, text_width(out->data + start, size));
    output_repeat(out, ' ', padding);
    if (!column->is_text) {
        memmove(out->data + start + padding, out->data + start, size);
        memset(out->data + start, ' ', padding);
    }
}

static void hide_separators(struct output *out, size_t start, const char *separator)
{
    size_t length = strlen(separator), kept = start;
    for (size_t i = start; i < out->size; kept++) {
        bool is_separator = out->size - i >= length && memcmp(out->data + i, separator, length) == 0;
        out->data[kept] = (char)(is_separator ? '.' : out->data[i]);
        i += is_separator ? length : 1;
    }
    out->size = kept;
}

/* What precedes a cell, or a heading, in a line. */
static const char *gap_before(const struct table *table, bool is_first)
{
    if (!table->separator)
        return "  ";
    return is_first ? "" : table->separator;
}

static void end_cell(const struct table *table, const struct column *column, struct output *out, size_t start)
{
    if (table->separator)
        hide_separators(out, start, table->separator);
    else
        align(out, start, column);
}

static void end_line(struct sink *sink, size_t start)
{
    while (sink->out.size > start && sink->out.data[sink->out.size - 1] == ' ')
        sink->out.size--;
    output_char(&sink->out, '\n');
}

void table_print_heading(const struct table *table, struct sink *sink)
{
    sink_style(sink, STYLE_HEADING);
    size_t line = sink->out.size;
    vector_each(column, &table->columns) {
        if (!column->title)
            continue;
        bool is_first = sink->out.size == line;
        output_text(&sink->out,
                    is_first && table->heading_prefix ? table->heading_prefix : gap_before(table, is_first));
        size_t start = sink->out.size;
        output_text(&sink->out, column->title);
        end_cell(table, column, &sink->out, start);
    }
    end_line(sink, line);
    sink->out.size--;
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
}

void table_print_rule(const struct table *table, struct sink *sink)
{
    const char *gap = table->heading_prefix ?: "  ";
    vector_each(column, &table->columns) {
        if (!column->title)
            continue;
        output_text(&sink->out, gap);
        output_repeat(&sink->out, '.', column->width);
        gap = "  ";
    }
    output_char(&sink->out, '\n');
}

void table_print_row(const struct table *table, size_t row, struct sink *sink)
{
    const struct cell *cell = &table->cells.items[row * table->columns.count];
    size_t line = sink->out.size, shown = 0;
    for (size_t i = 0; i < table->columns.count; i++, cell++) {
        const struct column *column = &table->columns.items[i];
        if (!column->title)
            continue;
        output_text(&sink->out, gap_before(table, !shown++));
        if (cell->type == CELL_PERCENT)
            sink_style(sink, style_of_share(cell->real));
        size_t start = sink->out.size;
        cell_format(cell, &sink->out, table->shortens ? column->width : SIZE_MAX);
        end_cell(table, column, &sink->out, start);
        if (cell->type == CELL_PERCENT)
            sink_style(sink, STYLE_PLAIN);
    }
    end_line(sink, line);
    sink_spill(sink);
}

void table_print(struct table *table, struct sink *sink, size_t columns)
{
    table_measure(table, columns);
    table_print_heading(table, sink);
    for (size_t row = 0; row < table_rows(table); row++)
        table_print_row(table, row, sink);
}

static void cell_to_json(const struct cell *cell, struct json *json, const char *key)
{
    switch (cell->type) {
    case CELL_EMPTY:
    case CELL_TEXT:
    case CELL_FIGURE:
        json_text(json, key, cell->type == CELL_EMPTY ? NULL : cell->text);
        break;
    case CELL_COUNT:
    case CELL_DURATION:
        json_number(json, key, cell->number);
        break;
    case CELL_SIGNED:
        json_signed(json, key, (int64_t)cell->number);
        break;
    case CELL_PERCENT:
    case CELL_REAL:
        json_real(json, key, cell->real);
        break;
    case CELL_ADDRESS:
        json_address(json, key, cell->number);
        break;
    case CELL_BOOL:
        json_bool(json, key, cell->number);
        break;
    }
}

void table_row_to_json(const struct table *table, size_t row, struct json *json)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i].key)
            cell_to_json(&table->cells.items[row * table->columns.count + i], json,
                         table->columns.items[i].key);
}

void table_to_json(const struct table *table, struct json *json, const char *key)
{
    json_open_array(json, key);
    for (size_t row = 0; row < table_rows(table); row++) {
        json_open_object(json, NULL);
        table_row_to_json(table, row, json);
        json_close_object(json);
    }
    json_close_array(json);
}
