/*
 * One description of a table for text, JSON, the terminal browser and HTML. Add the columns, then the cells
 * row by row. All zeroes is an empty table.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "view/output/json.h"

enum cell_type {
    CELL_EMPTY,
    CELL_TEXT,
    CELL_FIGURE,
    CELL_COUNT,
    CELL_SIGNED,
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
    const char *key;   /* in JSON; NULL leaves it out there */
    const char *title; /* in text; NULL leaves it out there */
    size_t width;      /* set by table_measure */
    bool is_text;
};

struct table {
    VECTOR(struct column) columns;
    VECTOR(struct cell) cells;
    struct arena texts;
    const char *heading_prefix; /* such as "# ", to make the heading a comment; or NULL */
    bool shortens;              /* set by table_measure */
};

#define AUTO_TABLE CLEANUP(table_free)

void table_column(struct table *table, const char *key, const char *title);
/* Several at once, each as {key, title}. */
#define TABLE_COLUMNS(table, ...)                                                                            \
    vector_append(&(table)->columns, ((struct column[]){__VA_ARGS__}),                                       \
                  COUNT_OF(((struct column[]){__VA_ARGS__})))
void table_free(struct table *table);

static inline size_t table_rows(const struct table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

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
/* Empty if `whole` is 0. */
void table_share(struct table *table, double part, double whole);
/* Empty if it is not a finite number. */
void table_real(struct table *table, double number);
void table_duration(struct table *table, uint64_t nanoseconds);
void table_address(struct table *table, uint64_t address);
void table_bool(struct table *table, bool value);

/* Sets the columns' widths. With `columns` other than 0, long texts are shortened so that rows fit. */
void table_measure(struct table *table, size_t columns);
/* These two need a measured table, and end their lines. */
void table_print_heading(const struct table *table, struct sink *sink);
void table_print_row(const struct table *table, size_t row, struct sink *sink);
/* Measures and prints it all. */
void table_print(struct table *table, struct sink *sink, size_t columns);
/* The members of one row's object. */
void table_row_to_json(const struct table *table, size_t row, struct json *json);
/* An array of objects. */
void table_to_json(const struct table *table, struct json *json, const char *key);
