#include "format/tracepoints.h"

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "base/workers.h"
#include "format/code_lists.h"

#include <event-parse.h>
#include <unistd.h>

enum { LARGEST_EVENT = 1 << 16 };

struct tracepoint {
    const char *name, *system;
    struct bytes format;
    struct tep_event *parsed;
    bool parse_tried;
};

struct tracepoints {
    struct tep_handle *tep;
    bool swapped;
    struct map by_id;
    struct arena arena;
    struct bytes printk, kallsyms; /* until something is printed */
    struct trace_seq line;
    uint8_t *padded; /* see tracepoints_print */
};

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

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
    LOCKED(&library_lock);
    struct tracepoints *tracepoints = NEW(struct tracepoints);
    tracepoints->swapped = swapped;
    tracepoints->tep = tep_alloc();
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_file_bigendian(tracepoints->tep,
                           swapped != (BYTE_ORDER == BIG_ENDIAN) ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(tracepoints->tep, (int)preamble->long_size);
    trace_seq_init(&tracepoints->line);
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

static void tracepoints_add_format(struct tracepoints *tracepoints, const char *system, struct bytes format)
{
    struct bytes rest = format;
    AUTO_FREE char *name = labelled_line(&rest, "name: ");
    AUTO_FREE char *id_text = labelled_line(&rest, "ID: ");
    uint64_t id;
    if (!name || !id_text || !text_to_number(id_text, &id))
        return;
    AUTO_FREE char *full_name = text_format("%s:%s", system, name);
    struct tracepoint *tracepoint = ARENA_NEW(&tracepoints->arena, struct tracepoint);
    *tracepoint =
        (struct tracepoint){arena_text(&tracepoints->arena, full_name, strlen(full_name)), system, format};
    map_put(&tracepoints->by_id, id, 0)->pointer = tracepoint;
}

void tracepoints_read_system(struct tracepoints *tracepoints, const char *system, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--)
        tracepoints_add_format(tracepoints, system, cursor_bytes(cursor, cursor_u64(cursor)));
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

void tracepoints_free(struct tracepoints *tracepoints)
{
    if (!tracepoints)
        return;
    LOCKED(&library_lock);
    trace_seq_destroy(&tracepoints->line);
    tep_free(tracepoints->tep);
    map_free(&tracepoints->by_id);
    arena_free(&tracepoints->arena);
    free(tracepoints->padded);
    free(tracepoints);
}

const char *tracepoints_name(const struct tracepoints *tracepoints, uint64_t id)
{
    const struct tracepoint *tracepoint = map_get_pointer(&tracepoints->by_id, id, 0);
    return tracepoint ? tracepoint->name : NULL;
}

static struct tep_event *parsed_event(struct tracepoints *tracepoints, uint64_t id)
{
    struct tracepoint *tracepoint = map_get_pointer(&tracepoints->by_id, id, 0);
    if (tracepoint && !tracepoint->parse_tried) {
        tracepoint->parse_tried = true;
        tep_parse_format(tracepoints->tep, &tracepoint->parsed, (const char *)tracepoint->format.data,
                         tracepoint->format.size, tracepoint->system);
    }
    return tracepoint ? tracepoint->parsed : NULL;
}

struct tracepoint_field tracepoints_field(struct tracepoints *tracepoints, uint64_t id, const char *name)
{
    LOCKED(&library_lock);
    struct tep_event *event = parsed_event(tracepoints, id);
    const struct tep_format_field *field = event ? tep_find_any_field(event, name) : NULL;
    if (!field || field->offset < 0 || field->size < 0)
        return (struct tracepoint_field){0};
    return (struct tracepoint_field){(uint32_t)field->offset, (uint32_t)field->size ?: LARGEST_EVENT,
                                     field->flags & TEP_FIELD_IS_SIGNED, field->flags & TEP_FIELD_IS_DYNAMIC,
                                     field->flags & TEP_FIELD_IS_RELATIVE};
}

/* Hands over the texts that only printing needs. */
static void prepare_printing(struct tracepoints *tracepoints)
{
    /* The library follows offsets and lengths in the data without checking them: both have 16 bits. */
    tracepoints->padded = memory_new(4, LARGEST_EVENT);
    if (tracepoints->printk.size) {
        AUTO_FREE char *text =
            text_copy_part((const char *)tracepoints->printk.data, tracepoints->printk.size);
        tep_parse_printk_formats(tracepoints->tep, text);
    }
    for (struct kallsyms_line symbol; kallsyms_next(&tracepoints->kallsyms, &symbol);) {
        AUTO_FREE char *name = text_copy_part((const char *)symbol.name.data, symbol.name.size);
        if (symbol.type != 'A' && symbol.type != 'a')
            tep_register_function(tracepoints->tep, name, symbol.address, NULL);
    }
}

void tracepoints_print(struct tracepoints *tracepoints, uint64_t id, struct bytes data, struct output *out)
{
    LOCKED(&library_lock);
    struct tracepoint_field type_field = {.size = 2};
    if (!parsed_event(tracepoints, id) || data.size > LARGEST_EVENT ||
        (uint64_t)tracepoint_number(type_field, data, tracepoints->swapped) != id)
        return;
    if (!tracepoints->padded)
        prepare_printing(tracepoints);
    memcpy(tracepoints->padded, data.data, data.size);
    struct tep_record record = {.data = tracepoints->padded, .size = (int)data.size};
    trace_seq_reset(&tracepoints->line);
    tep_print_event(tracepoints->tep, &tracepoints->line, &record, "%s", TEP_PRINT_INFO);
    memset(tracepoints->padded, 0, data.size);
    size_t length = strnlen(tracepoints->line.buffer, tracepoints->line.len);
    while (length && tracepoints->line.buffer[length - 1] == '\n')
        length--;
    output_bytes(out, tracepoints->line.buffer, length);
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
