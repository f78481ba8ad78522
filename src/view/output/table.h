/*
 * A table is described once, and then written as text, as JSON, into the terminal browser or into an HTML
 * page. Add the columns first, then the cells row by row. A zeroed struct is an empty table.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "view/output/json.h"

enum cell_type {
    CELL_EMPTY,
    CELL_TEXT,
    CELL_FIGURE, /* A number that the caller has already formatted. */
    CELL_COUNT,
    CELL_SIGNED, /* An identifier or an offset, such as a tid. */
    CELL_PERCENT,
    CELL_REAL,
    CELL_DURATION,
    CELL_ADDRESS,
    CELL_BOOL
};

struct cell {
    enum cell_type type;
    union {
        const char *text;
        uint64_t number;
        double real;
    };
};

struct column {
    const char *key;   /* The column's name in JSON, or NULL to leave it out of JSON. */
    const char *title; /* The column's heading, or NULL to leave it out of text. */
    /* How an HTML page formats the column. The default, CELL_EMPTY, leaves it out of the page. */
    enum cell_type on_page;
    size_t width; /* Set by table_measure, which never makes it narrower than `least_width`. */
    size_t least_width;
    size_t first_width; /* Set by table_measure. It is the width that the first rows need. */
    bool is_text;       /* Set by table_measure. Text is aligned left, and numbers right. */
};

struct table {
    VECTOR(struct column) columns;
    VECTOR(struct cell) cells;
    struct arena texts;         /* Holds the texts that the table has copied. */
    const char *heading_prefix; /* Such as "# ", which makes the heading a comment. May be NULL. */
    /* If not NULL, this stands between the cells instead of padding, and within a cell it becomes ".". */
    const char *separator;
    bool shortens; /* Set by table_measure if long texts are to be shortened to their column's width. */
};

#define AUTO_TABLE CLEANUP(table_free)

void table_column(struct table *table, const char *key, const char *title);
/* Adds several columns, each given as an initialiser of struct column. */
#define TABLE_COLUMNS(table, ...)                                                                            \
    vector_append(&(table)->columns, ((struct column[]){__VA_ARGS__}),                                       \
                  COUNT_OF(((struct column[]){__VA_ARGS__})))
void table_free(struct table *table);

static inline size_t table_rows(const struct table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

/* Each of the following functions appends one cell. */
void table_empty(struct table *table);
/* The text must outlive the table; NULL is an empty cell. */
void table_text(struct table *table, const char *text);
void table_format(struct table *table, const char *format, ...) PRINTF_LIKE(2);
/* A number that the caller has formatted. It is copied, and aligned as numbers are. */
void table_figure(struct table *table, const char *text);
void table_count(struct table *table, uint64_t number);
/* As table_count, but 0 is an empty cell. */
void table_nonzero(struct table *table, uint64_t number);
void table_signed(struct table *table, int64_t number);
/* `part` as a percentage of `whole`. The cell is empty if `whole` is 0. */
void table_share(struct table *table, double part, double whole);
/* The cell is empty if the number is not finite. */
void table_real(struct table *table, double number);
void table_duration(struct table *table, uint64_t nanoseconds);
void table_address(struct table *table, uint64_t address);
void table_bool(struct table *table, bool value);
/* Turns the latest cell into a text that begins with this many spaces. */
void table_indent_last(struct table *table, size_t spaces);

/* Sets the columns' widths. With `columns` other than 0, long texts are shortened so that rows fit. */
void table_measure(struct table *table, size_t columns);
/* These two print one whole line. Call table_measure first. */
void table_print_heading(const struct table *table, struct sink *sink);
void table_print_row(const struct table *table, size_t row, struct sink *sink);
/* Underlines each heading with dots, as perf does. */
void table_print_rule(const struct table *table, struct sink *sink);
/* Measures the table, and prints its heading and all its rows. */
void table_print(struct table *table, struct sink *sink, size_t columns);
/* Writes one row's cells as members of the object that is open. */
void table_row_to_json(const struct table *table, size_t row, struct json *json);
/* Writes the table as an array with one object for each row. */
void table_to_json(const struct table *table, struct json *json, const char *key);
