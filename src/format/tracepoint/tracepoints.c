#include "format/tracepoint/tracepoints.h"

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "base/workers.h"
#include "format/tracepoint/event_printer.h"

#include <unistd.h>

struct tracepoint {
    const char *name;
    struct bytes text;     /* the contents of its format file */
    bool is_binary_printk; /* It is ftrace:bprint. */
    struct once parsing;
    struct print_format format; /* valid after `parsing` */
};

struct tracepoints {
    struct map by_id;
    struct arena arena;
    struct bytes printk, kallsyms;
    struct once reading_addresses;
    struct traced_kernel kernel; /* Its addresses are valid after `reading_addresses`. */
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
    *tracepoints = (struct tracepoints){.kernel = {.swapped = swapped, .long_size = preamble->long_size}};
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

static void add_format(struct tracepoints *tracepoints, const char *system, struct bytes text)
{
    struct bytes rest = text;
    AUTO_FREE char *name = labelled_line(&rest, "name: ");
    AUTO_FREE char *id_text = labelled_line(&rest, "ID: ");
    uint64_t id;
    if (!name || !id_text || !text_to_number(id_text, &id))
        return;
    AUTO_FREE char *full_name = text_format("%s:%s", system, name);
    struct tracepoint *tracepoint = ARENA_NEW(&tracepoints->arena, struct tracepoint);
    *tracepoint = (struct tracepoint){.name = arena_text(&tracepoints->arena, full_name, strlen(full_name)),
                                      .text = text,
                                      .is_binary_printk = text_equal(full_name, "ftrace:bprint")};
    map_put(&tracepoints->by_id, id, 0)->pointer = tracepoint;
}

void tracepoints_read_system(struct tracepoints *tracepoints, const char *system, struct cursor *cursor)
{
    for (uint32_t count = cursor_u32(cursor); count && !cursor->failed; count--)
        add_format(tracepoints, system, cursor_bytes(cursor, cursor_u64(cursor)));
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
    map_each(entry, &tracepoints->by_id)
        print_format_free(&((struct tracepoint *)entry->pointer)->format);
    kernel_addresses_free(&tracepoints->kernel.addresses);
    map_free(&tracepoints->by_id);
    arena_free(&tracepoints->arena);
    free(tracepoints);
}

const char *tracepoints_name(const struct tracepoints *tracepoints, uint64_t id)
{
    const struct tracepoint *tracepoint = map_get_pointer(&tracepoints->by_id, id, 0);
    return tracepoint ? tracepoint->name : NULL;
}

/* Finds a tracepoint, and parses its format if no thread has yet. NULL if the id is not described. */
static const struct tracepoint *find_parsed(struct tracepoints *tracepoints, uint64_t id)
{
    struct tracepoint *tracepoint = map_get_pointer(&tracepoints->by_id, id, 0);
    if (tracepoint && once_begin(&tracepoint->parsing)) {
        print_format_parse(&tracepoint->format, tracepoint->text, tracepoints->kernel.long_size);
        once_end(&tracepoint->parsing);
    }
    return tracepoint;
}

struct tracepoint_field tracepoints_field(struct tracepoints *tracepoints, uint64_t id, const char *name)
{
    const struct tracepoint *tracepoint = find_parsed(tracepoints, id);
    const struct field_declaration *field =
        tracepoint ? print_format_field_named(&tracepoint->format, name) : NULL;
    return field ? field->place : (struct tracepoint_field){0};
}

void tracepoints_print(struct tracepoints *tracepoints, uint64_t id, struct bytes data, struct output *out)
{
    const struct tracepoint *tracepoint = find_parsed(tracepoints, id);
    struct traced_kernel *kernel = &tracepoints->kernel;
    /* Every event's data begin with its id. */
    struct tracepoint_field id_field = {.size = sizeof(uint16_t)};
    if (!tracepoint || data.size < id_field.size || data.size > LARGEST_EVENT ||
        (uint64_t)tracepoint_number(id_field, data, kernel->swapped) != id)
        return;
    if (once_begin(&tracepoints->reading_addresses)) {
        kernel_addresses_init(&kernel->addresses, tracepoints->kallsyms, tracepoints->printk);
        once_end(&tracepoints->reading_addresses);
    }
    (tracepoint->is_binary_printk ? event_print_binary_printk : event_print)(kernel, &tracepoint->format,
                                                                             data, out);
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
