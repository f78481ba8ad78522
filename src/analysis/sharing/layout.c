#include "analysis/sharing/layout.h"

/*
 * Beyond this depth or this many rows, members are no longer expanded. These values are choices, not
 * measurements.
 */
enum { DEEPEST_ROW = 8, MOST_ROWS = 1024 };
/* Members within this many bytes of the line are drawn too. */
enum { MARGIN = 32 };

struct drawing {
    struct shared_line *line;
    const struct placement *placement;
    struct strings *texts;
};

static void add_object(struct drawing *drawing, struct type *type, struct layout_row row);

/* Adds a row. Parts that lie farther than `margin` bytes from the line are merged into one skipped row. */
static void add_part(struct drawing *drawing, struct type *type, struct layout_row row, int64_t margin)
{
    __typeof__(drawing->line->layout) *rows = &drawing->line->layout;
    row.position = drawing->placement->position + (int64_t)row.offset;
    bool is_far = row.position >= drawing->line->size + margin ||
                  (row.size && row.position + (int64_t)row.size <= -margin);
    struct layout_row *last = vector_last(rows);
    if (is_far && last->kind == ROW_SKIPPED && last->depth == row.depth)
        last->size = MAX(last->size, row.offset + row.size - last->offset);
    else if (is_far)
        vector_push(rows, (struct layout_row){.kind = ROW_SKIPPED,
                                              .depth = row.depth,
                                              .offset = row.offset,
                                              .size = row.size,
                                              .position = row.position});
    else if (!type)
        vector_push(rows, row);
    else
        add_object(drawing, type, row);
}

static void add_gap(struct drawing *drawing, enum row_kind kind, unsigned depth, uint64_t start, uint64_t end)
{
    if (start < end)
        add_part(drawing, NULL,
                 (struct layout_row){.kind = kind, .depth = depth, .offset = start, .size = end - start},
                 MARGIN);
}

static void add_members(struct drawing *drawing, const struct type *type, struct layout_row outer)
{
    uint64_t end = outer.offset;
    for (const struct member *member = type->members; member < type->members + type->member_count; member++) {
        uint64_t offset = outer.offset + member->offset;
        add_gap(drawing, ROW_HOLE, outer.depth + 1, end, offset);
        const char *unnamed = member->is_base ? "(base)" : "";
        const char *name = strings_add(drawing->texts, member->name ?: unnamed);
        add_part(drawing, member->type,
                 (struct layout_row){.kind = ROW_MEMBER,
                                     .depth = outer.depth + 1,
                                     .bits = member->bits,
                                     .type = NULL,
                                     .name = name,
                                     .offset = offset,
                                     .size = member->size},
                 MARGIN);
        end = MAX(end, offset + member->size);
    }
    add_gap(drawing, ROW_HOLE, outer.depth + 1, end, outer.offset + outer.size);
}

static bool is_touched(const struct shared_line *line, struct byte_range bytes)
{
    vector_each(site, &line->sites)
        if (ranges_overlap(site->bytes, bytes))
            return true;
    return false;
}

/* Only the touched elements are drawn. */
static void add_elements(struct drawing *drawing, const struct type *type, struct layout_row outer)
{
    uint64_t size = type->element->size, drawn = 0;
    for (uint64_t offset = (uint64_t)MAX(-outer.position, 0) / size * size;
         offset < outer.size && outer.position + (int64_t)offset < drawing->line->size; offset += size) {
        if (!is_touched(drawing->line, range_of(outer.position + (int64_t)offset, size)))
            continue;
        AUTO_FREE char *name = text_format("[%llu]", (unsigned long long)(offset / size));
        add_gap(drawing, ROW_SKIPPED, outer.depth + 1, outer.offset + drawn, outer.offset + offset);
        add_part(drawing, type->element,
                 (struct layout_row){.kind = ROW_MEMBER,
                                     .depth = outer.depth + 1,
                                     .name = strings_add(drawing->texts, name),
                                     .offset = outer.offset + offset,
                                     .size = size},
                 0);
        drawn = offset + size;
    }
    add_gap(drawing, ROW_SKIPPED, outer.depth + 1, outer.offset + drawn, outer.offset + outer.size);
}

/* Whether a smaller member inside the row was accessed. If so, the row's parts are shown. */
static bool has_touched_parts(const struct shared_line *line, const struct layout_row *row)
{
    vector_each(member, &line->members)
        if (member->offset >= row->position && member->size < row->size &&
            member->offset + (int64_t)member->size <= row->position + (int64_t)row->size)
            return true;
    return false;
}

static void add_object(struct drawing *drawing, struct type *type, struct layout_row row)
{
    AUTO_OUTPUT struct output text = {0};
    /* A library's wrapper around one thing, such as std::array, is drawn as that thing. */
    while (type->is_library && type->member_count == 1 && type->members->size == type->size &&
           has_touched_parts(drawing->line, &row))
        type = type->members->type;
    type_describe(drawing->placement->table, type, &text);
    row.type = strings_add(drawing->texts, output_string(&text));
    bool has_parts = type->member_count || (type->kind == TYPE_ARRAY && type->size);
    row.is_opened =
        has_parts && row.depth < DEEPEST_ROW && drawing->line->layout.count < MOST_ROWS &&
        (has_touched_parts(drawing->line, &row) || (!row.depth && type->member_count && !type->is_library));
    vector_push(&drawing->line->layout, row);
    if (row.is_opened)
        (type->kind == TYPE_ARRAY ? add_elements : add_members)(drawing, type, row);
}

void layout_add(struct shared_line *line, const struct placement *placement, struct strings *texts)
{
    add_object(&(struct drawing){.line = line, .placement = placement, .texts = texts}, placement->type,
               (struct layout_row){.kind = ROW_OBJECT,
                                   .name = strings_add(texts, placement->variable ?: ""),
                                   .size = placement->type->size,
                                   .position = placement->position});
}
