/* Draws the objects on a cache line as C declarations, in the style of pahole. */
#include "view/sharing/sharing_tables.h"

static void add_threads(struct table *table, const int_vector *tids, const char *remark)
{
    AUTO_OUTPUT struct output text = {0};
    output_number_set(&text, tids);
    table_format(table, "%s%s", output_string(&text), remark);
}

/* Appends two cells: the threads that were seen to write these bytes, and the others that read them. */
static void add_users(struct table *table, const struct shared_line *line, struct byte_range bytes)
{
    AUTO_VECTOR int_vector readers = {0}, writers = {0};
    line_users(line, bytes, &readers, &writers);
    add_threads(table, &writers, "");
    add_threads(table, &readers, line_only_reads(line, bytes) ? " (only read)" : "");
}

static void add_mark(struct table *table, unsigned depth, const char *text)
{
    table_format(table, "%*s%s", 2 * (int)depth, "", text);
    for (size_t i = 1; i < table->columns.count; i++)
        table_empty(table);
}

/* As in C, the name goes between the element type and the array dimensions. */
static void add_declaration(struct table *table, const struct layout_row *row)
{
    size_t length = strlen(row->type);
    while (length && row->type[length - 1] == ']' && memrchr(row->type, '[', length))
        length = (size_t)((const char *)memrchr(row->type, '[', length) - row->type);
    /*
     * The Offset column counts from each object's own start, so say where in the cache line a later object
     * begins.
     */
    AUTO_FREE char *place = row->kind == ROW_OBJECT && row->position > 0
                                ? text_format(" /* at byte %d */", (int)row->position)
                                : NULL;
    bool needs_space = *row->name && length && row->type[length - 1] != '*';
    table_format(table, "%*s%.*s%s%s%s%s%.0u%s%s", 2 * (int)row->depth, "", (int)length, row->type,
                 needs_space ? " " : "", row->name, row->type + length, row->bits ? ":" : "", row->bits,
                 row->is_opened ? " {" : ";", place ?: "");
}

static void add_layout_row(struct table *table, const struct shared_line *line, const struct layout_row *row)
{
    if (row->kind == ROW_HOLE || row->kind == ROW_SKIPPED)
        table_format(table, "%*s%s", 2 * (int)row->depth, "", row->kind == ROW_HOLE ? "/* hole */" : "...");
    else
        add_declaration(table, row);
    table_count(table, row->offset);
    table_count(table, row->size);
    add_users(table, line, layout_row_bytes(row));
}

static int64_t line_number_of(const struct shared_line *line, int64_t position)
{
    return (position - (position & (line->size - 1))) / line->size;
}

static void add_boundary(struct table *table, const struct shared_line *line, const struct layout_row *row,
                         int64_t number)
{
    const char *own = line->is_potential ? "/* --- the shared line begins --- */"
                                         : "/* --- the contended line begins --- */";
    add_mark(table, row->depth, number ? "/* --- cache line boundary --- */" : own);
    /*
     * The boundary can fall inside the row above. A line of its own keeps this remark from being shortened.
     */
    int overhang = (int)(row->position & (line->size - 1));
    AUTO_FREE char *remark = text_format("/* (%d byte%s before the next row) */", overhang, PLURAL(overhang));
    if (overhang)
        add_mark(table, row->depth, remark);
}

static void add_layout(struct table *table, const struct shared_line *line)
{
    unsigned open = 0;
    int64_t number = INT64_MIN;
    vector_each(row, &line->layout) {
        for (; open > row->depth; open--)
            add_mark(table, open - 1, "};");
        int64_t now = line_number_of(line, row->position);
        if (now > number && (number != INT64_MIN || !row->position))
            add_boundary(table, line, row, now);
        number = MAX(number, now);
        add_layout_row(table, line, row);
        open += row->is_opened;
    }
    for (; open; open--)
        add_mark(table, open - 1, "};");
}

static bool is_drawn(const struct shared_line *line, const struct line_member *member)
{
    vector_each(row, &line->layout)
        if (ranges_overlap(layout_row_bytes(row), member_bytes(member)))
            return true;
    return false;
}

void table_of_layout(struct table *table, const struct shared_line *line)
{
    TABLE_COLUMNS(table, {.key = NULL, .title = "Layout"}, {.key = NULL, .title = "Offset"},
                  {.key = NULL, .title = "Size"}, {.key = NULL, .title = "Written by tid"},
                  {.key = NULL, .title = "Read by tid"});
    add_layout(table, line);
    vector_each(member, &line->members) {
        if (is_drawn(line, member))
            continue;
        table_format(table, "%s", member->name ?: "(no name)");
        table_signed(table, member->offset);
        /* A hardware sample has no access size unless its instruction could be decoded. */
        table_nonzero(table, member->is_sized ? member->size : 0);
        add_users(table, line, member_bytes(member));
    }
}
