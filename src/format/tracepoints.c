#include "format/tracepoints.h"

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "base/workers.h"
#include "format/event_printer.h"
#include "format/ftrace_text.h"

#include <ctype.h>
#include <unistd.h>

struct tracepoint {
    const char *name;
    struct event_format format;
};

struct tracepoints {
    bool swapped;
    uint32_t long_size;
    struct map by_id;
    struct arena arena;
    struct bytes printk, kallsyms;
    struct once printing;
    struct event_printer *printer;
};

bool tracing_preamble_read(struct cursor *cursor, struct tracing_preamble *preamble)
{
    struct bytes magic = cursor_bytes(cursor, TRACING_MAGIC_SIZE);
    if (cursor->failed || memcmp(magic.data, TRACING_MAGIC, magic.size) != 0)
        return false;
    preamble->version = cursor_text(cursor);
    cursor->swapped = cursor_u8(cursor) != (BYTE_ORDER == BIG_ENDIAN);
    preamble->long_size = cursor_u8(cursor);
    preamble->page_size = cursor_u32(cursor);
    return !cursor->failed && (preamble->long_size == 4 || preamble->long_size == 8);
}

struct tracepoints *tracepoints_new(const struct tracing_preamble *preamble, bool swapped)
{
    struct tracepoints *tracepoints = NEW(struct tracepoints);
    *tracepoints = (struct tracepoints){.swapped = swapped, .long_size = preamble->long_size};
    return tracepoints;
}

struct bytes tracepoints_read_headers(struct cursor *cursor)
{
    cursor_text(cursor);
    struct bytes header_page = cursor_bytes(cursor, cursor_u64(cursor));
    cursor_text(cursor);
    cursor_bytes(cursor, cursor_u64(cursor));
    return header_page;
}

/* The rest of the next line, which must begin with `label`; to be freed. */
static char *labelled_line(struct bytes *rest, const char *label)
{
    struct bytes line;
    size_t length = strlen(label);
    if (!text_next_line(rest, &line) || line.size < length || memcmp(line.data, label, length) != 0)
        return NULL;
    return text_copy_part((const char *)line.data + length, line.size - length);
}

static void add_format(struct tracepoints *tracepoints, struct event_format format)
{
    struct bytes rest = format.text;
    AUTO_FREE char *name = labelled_line(&rest, "name: ");
    AUTO_FREE char *id_text = labelled_line(&rest, "ID: ");
    uint64_t id;
    if (!name || !id_text || !text_to_number(id_text, &id))
        return;
    AUTO_FREE char *full_name = text_format("%s:%s", format.system, name);
    struct tracepoint *tracepoint = ARENA_NEW(&tracepoints->arena, struct tracepoint);
    *tracepoint = (struct tracepoint){.name = arena_text(&tracepoints->arena, full_name, strlen(full_name)),
                                      .format = format};
    map_put(&tracepoints->by_id, id, 0)->pointer = tracepoint;
}

void tracepoints_read_system(struct tracepoints *tracepoints, const char *system, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--)
        add_format(tracepoints,
                   (struct event_format){.system = system, .text = cursor_bytes(cursor, cursor_u64(cursor))});
}

void tracepoints_read_systems(struct tracepoints *tracepoints, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--) {
        const char *system = cursor_text(cursor);
        tracepoints_read_system(tracepoints, system, cursor);
    }
}

void tracepoints_read_printk(struct tracepoints *tracepoints, struct bytes text)
{
    tracepoints->printk = text;
}

void tracepoints_read_symbols(struct tracepoints *tracepoints, struct bytes kallsyms)
{
    tracepoints->kallsyms = kallsyms;
}

struct tracepoints *tracepoints_read(struct bytes tracing_data)
{
    struct cursor cursor = cursor_over(tracing_data, false);
    struct tracing_preamble preamble;
    if (!tracing_preamble_read(&cursor, &preamble))
        return NULL;
    struct tracepoints *tracepoints = tracepoints_new(&preamble, cursor.swapped);
    tracepoints_read_headers(&cursor);
    tracepoints_read_system(tracepoints, "ftrace", &cursor);
    tracepoints_read_systems(tracepoints, &cursor);
    tracepoints_read_symbols(tracepoints, cursor_bytes(&cursor, cursor_u32(&cursor)));
    tracepoints_read_printk(tracepoints, cursor_bytes(&cursor, cursor_u32(&cursor)));
    return tracepoints;
}

void tracepoints_trust(struct tracepoints *tracepoints)
{
    map_each(entry, &tracepoints->by_id)
        ((struct tracepoint *)entry->pointer)->format.is_trusted = true;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    if (!tracepoints)
        return;
    event_printer_free(tracepoints->printer);
    map_free(&tracepoints->by_id);
    arena_free(&tracepoints->arena);
    free(tracepoints);
}

const char *tracepoints_name(const struct tracepoints *tracepoints, uint64_t id)
{
    const struct tracepoint *tracepoint = map_get_pointer(&tracepoints->by_id, id, 0);
    return tracepoint ? tracepoint->name : NULL;
}

/* The name in "char comm[16]" or "__data_loc char[] name". */
static struct bytes declared_name(struct bytes declaration)
{
    const uint8_t *start = declaration.data, *end = start + declaration.size;
    if (end > start && end[-1] == ']')
        end = memrchr(start, '[', declaration.size) ?: end;
    const uint8_t *name = end;
    while (name > start && (isalnum(name[-1]) || name[-1] == '_'))
        name--;
    return (struct bytes){.data = name, .size = (size_t)(end - name)};
}

/* The next line of the form "field:int pid; offset:8; size:4; signed:1;" */
static bool next_field(struct bytes *format, struct bytes *name, struct tracepoint_field *field)
{
    for (struct bytes line; text_next_line(format, &line);) {
        struct bytes declaration = ftrace_field_rest(line, "field:");
        const uint8_t *end = declaration.size ? memchr(declaration.data, ';', declaration.size) : NULL;
        uint64_t offset = ftrace_field_number(line, "\toffset:"), size = ftrace_field_number(line, "\tsize:");
        if (!end || offset > LARGEST_EVENT || size > LARGEST_EVENT)
            continue;
        declaration.size = (size_t)(end - declaration.data);
        bool relative = ftrace_field_rest(declaration, "__rel_loc ").size;
        *name = declared_name(declaration);
        *field = (struct tracepoint_field){.offset = (uint32_t)offset,
                                           .size = (uint32_t)size ?: LARGEST_EVENT,
                                           .is_signed = ftrace_field_number(line, "\tsigned:") == 1,
                                           .indirect =
                                               relative || ftrace_field_rest(declaration, "__data_loc ").size,
                                           .relative = relative};
        return true;
    }
    return false;
}

struct tracepoint_field tracepoints_field(struct tracepoints *tracepoints, uint64_t id, const char *name)
{
    const struct tracepoint *tracepoint = map_get_pointer(&tracepoints->by_id, id, 0);
    struct tracepoint_field field;
    struct bytes rest = tracepoint ? tracepoint->format.text : (struct bytes){0};
    for (struct bytes found; next_field(&rest, &found, &field);)
        if (bytes_equal_text(found, name))
            return field;
    return (struct tracepoint_field){0};
}

void tracepoints_print(struct tracepoints *tracepoints, uint64_t id, struct bytes data, struct output *out)
{
    struct tracepoint *tracepoint = map_get_pointer(&tracepoints->by_id, id, 0);
    struct tracepoint_field type_field = {.size = 2};
    if (!tracepoint || data.size < type_field.size || data.size > LARGEST_EVENT ||
        (uint64_t)tracepoint_number(type_field, data, tracepoints->swapped) != id)
        return;
    if (once_begin(&tracepoints->printing)) {
        tracepoints->printer =
            event_printer_new(tracepoints->swapped != (BYTE_ORDER == BIG_ENDIAN), tracepoints->long_size,
                              tracepoints->printk, tracepoints->kallsyms);
        once_end(&tracepoints->printing);
    }
    if (!event_printer_print(tracepoints->printer, &tracepoint->format, data, out))
        output_text(out, "[libtraceevent cannot print these fields]");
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

struct bytes tracepoint_text(struct tracepoint_field field, struct bytes data, bool swapped)
{
    uint64_t offset = field.offset, size = field.size;
    if (field.indirect) {
        uint32_t locator = (uint32_t)tracepoint_number(field, data, swapped);
        offset = (locator & 0xffff) + (field.relative ? offset + size : 0);
        size = locator >> 16;
    }
    struct cursor cursor = cursor_at(data, offset, MIN(size, subtract_saturating(data.size, offset)), false);
    struct bytes text = cursor_rest(&cursor);
    text.size = text.size ? strnlen((const char *)text.data, text.size) : 0;
    return text;
}

static void write_sized(struct output *out, const char *text)
{
    output_u64(out, strlen(text));
    output_text(out, text);
}

/* Appends the count and formats of the system that starts at `first`; returns where the next starts. */
static size_t write_system(struct output *out, const struct tracing_source *source, size_t first)
{
    size_t end = first;
    while (end < source->systems.count &&
           text_equal(source->systems.items[end], source->systems.items[first]))
        end++;
    output_u32(out, (uint32_t)(end - first));
    for (size_t i = first; i < end; i++)
        write_sized(out, source->formats.items[i]);
    return end;
}

void tracing_write_formats(struct output *out, const char *version, const struct tracing_source *source)
{
    output_bytes(out, TRACING_MAGIC, TRACING_MAGIC_SIZE);
    output_terminated(out, version);
    output_char(out, BYTE_ORDER == BIG_ENDIAN);
    output_char(out, sizeof(long));
    output_u32(out, (uint32_t)sysconf(_SC_PAGESIZE));
    output_terminated(out, "header_page");
    write_sized(out, source->header_page ?: "");
    output_terminated(out, "header_event");
    write_sized(out, source->header_event ?: "");
    AUTO_OUTPUT struct output own = {0};
    AUTO_OUTPUT struct output others = {0};
    uint32_t system_count = 0;
    for (size_t first = 0; first < source->systems.count;) {
        bool is_own = text_equal(source->systems.items[first], "ftrace");
        if (!is_own) {
            output_terminated(&others, source->systems.items[first]);
            system_count++;
        }
        first = write_system(is_own ? &own : &others, source, first);
    }
    if (!own.size)
        output_u32(&own, 0);
    output_bytes(out, own.data, own.size);
    output_u32(out, system_count);
    output_bytes(out, others.data, others.size);
}

void tracing_write(struct output *out, const struct tracing_source *source)
{
    tracing_write_formats(out, "0.6", source);
    output_u32(out, 0); /* kallsyms */
    output_u32(out, (uint32_t)strlen(source->printk_formats ?: ""));
    output_text(out, source->printk_formats ?: "");
    output_u64(out, 0); /* command names */
}

void tracing_source_free(struct tracing_source *source)
{
    free(source->header_page);
    free(source->header_event);
    free(source->printk_formats);
    text_list_free(&source->systems);
    text_list_free(&source->formats);
}
