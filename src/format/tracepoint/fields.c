#include "format/tracepoint/fields.h"

#include "base/text.h"
#include "format/ftrace_text.h"

#include <ctype.h>

/* Splits "char comm[16]" or "__data_loc char[] name" into its type, name and array length. */
static void split_declaration(struct bytes text, struct field_declaration *field)
{
    const uint8_t *start = text.data, *end = start + text.size;
    const uint8_t *bracket = end > start && end[-1] == ']' ? memrchr(start, '[', text.size) : NULL;
    if (bracket) {
        struct bytes brackets = {.data = bracket, .size = (size_t)(end - bracket)};
        uint64_t length = ftrace_field_number(brackets, "[");
        field->array_length = length <= LARGEST_EVENT ? (uint32_t)length : 0;
        end = bracket;
    }
    const uint8_t *name = end;
    while (name > start && (isalnum(name[-1]) || name[-1] == '_'))
        name--;
    field->name = (struct bytes){.data = name, .size = (size_t)(end - name)};
    field->type = (struct bytes){.data = start, .size = (size_t)(name - start)};
    text_trim_end(&field->type);
    field->is_array = bracket || field_type_contains(field, "[");
}

bool field_declaration_next(struct bytes *format, struct field_declaration *field)
{
    for (struct bytes line; text_next_line(format, &line);) {
        struct bytes text = ftrace_field_rest(line, "field:");
        const uint8_t *end = text.size ? memchr(text.data, ';', text.size) : NULL;
        uint64_t offset = ftrace_field_number(line, "\toffset:"), size = ftrace_field_number(line, "\tsize:");
        if (!end || offset > LARGEST_EVENT || size > LARGEST_EVENT)
            continue;
        text.size = (size_t)(end - text.data);
        *field = (struct field_declaration){0};
        split_declaration(text, field);
        bool relative = field_type_contains(field, "__rel_loc ");
        field->place = (struct tracepoint_field){
            .offset = (uint32_t)offset,
            .size = (uint32_t)size ?: LARGEST_EVENT,
            .is_signed = ftrace_field_number(line, "\tsigned:") == 1,
            .indirect = relative || field_type_contains(field, "__data_loc "),
            .relative = relative,
        };
        field->is_array |= field->place.indirect;
        return true;
    }
    return false;
}

bool field_type_contains(const struct field_declaration *field, const char *part)
{
    return memmem(field->type.data, field->type.size, part, strlen(part));
}

int64_t tracepoint_number(struct tracepoint_field field, struct bytes data, bool swapped)
{
    struct cursor cursor = cursor_at(data, field.offset, field.size, swapped);
    switch (field.size) {
    case 1:
        return field.is_signed ? (int8_t)cursor_u8(&cursor) : cursor_u8(&cursor);
    case 2:
        return field.is_signed ? (int16_t)cursor_u16(&cursor) : cursor_u16(&cursor);
    case 4:
        return field.is_signed ? (int32_t)cursor_u32(&cursor) : (int64_t)cursor_u32(&cursor);
    default:
        return (int64_t)cursor_u64(&cursor);
    }
}

struct bytes tracepoint_bytes(struct tracepoint_field field, struct bytes data, bool swapped)
{
    uint64_t offset = field.offset, size = field.size;
    if (field.indirect) {
        uint32_t locator = (uint32_t)tracepoint_number(field, data, swapped);
        offset = (locator & 0xffff) + (field.relative ? offset + size : 0);
        size = locator >> 16;
    }
    struct cursor cursor = cursor_at(data, offset, MIN(size, subtract_saturating(data.size, offset)), false);
    return cursor_rest(&cursor);
}

struct bytes tracepoint_text(struct tracepoint_field field, struct bytes data, bool swapped)
{
    struct bytes text = tracepoint_bytes(field, data, swapped);
    text.size = text.size ? strnlen((const char *)text.data, text.size) : 0;
    return text;
}
