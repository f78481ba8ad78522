#include "format/code_lists.h"

#include "base/text.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_FLAG_ARCH_TIMESTAMP = 1,
    JITDUMP_RECORD_HEADER = 16,
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
    LONGEST_NAME = 1 << 16, /* an arbitrary limit; longer names are truncated */
};

void perf_map_parse(struct bytes text, code_list *entries)
{
    for (struct bytes line; text_next_line(&text, &line);) {
        struct code_entry entry = {0};
        if (!text_take_hex(&line, &entry.start) || !text_take_hex(&line, &entry.size))
            continue;
        text_trim_end(&line);
        if (!text_skip_blanks(&line) || !entry.size)
            continue;
        entry.name = (const char *)line.data;
        entry.name_length = (uint32_t)MIN(line.size, LONGEST_NAME);
        vector_push(entries, entry);
    }
}

static void read_code_record(struct jitdump_reader *reader, uint32_t type, uint64_t time, struct cursor body,
                             code_list *entries)
{
    struct code_entry entry = {.time = time};
    /* Skip the pid, the tid and the virtual address, and the old address of code that was moved. */
    cursor_bytes(&body, type == JIT_CODE_MOVE ? 24 : 16);
    entry.start = cursor_u64(&body);
    entry.size = cursor_u64(&body);
    uint64_t index = cursor_u64(&body);
    entry.name = type == JIT_CODE_LOAD ? cursor_text(&body) : map_get_pointer(&reader->by_index, index, 0);
    if (body.failed || !entry.size || !entry.name)
        return;
    entry.name_length = (uint32_t)strnlen(entry.name, LONGEST_NAME);
    if (type == JIT_CODE_LOAD)
        map_put(&reader->by_index, index, 0)->pointer =
            reader->keeps_names ? arena_text(&reader->names, entry.name, entry.name_length)
                                : (void *)entry.name;
    vector_push(entries, entry);
}

/* Returns the size of the header, or 0 if the piece does not begin with a whole one. */
static size_t read_jitdump_header(struct jitdump_reader *reader, struct bytes piece)
{
    struct cursor header = cursor_over(piece, false);
    uint32_t magic = cursor_u32(&header);
    header.swapped = magic != JITDUMP_MAGIC;
    cursor_u32(&header);
    uint32_t size = cursor_u32(&header);
    cursor_bytes(&header, 20); /* the machine, padding, pid and timestamp */
    bool is_monotonic = !(cursor_u64(&header) & JITDUMP_FLAG_ARCH_TIMESTAMP);
    if (header.failed || size > piece.size || (header.swapped && __builtin_bswap32(magic) != JITDUMP_MAGIC))
        return 0;
    reader->has_header = true;
    reader->is_swapped = header.swapped;
    reader->is_monotonic = is_monotonic;
    return size;
}

size_t jitdump_parse(struct jitdump_reader *reader, struct bytes piece, code_list *entries)
{
    size_t used = reader->has_header ? 0 : read_jitdump_header(reader, piece);
    struct cursor records = cursor_over(piece, reader->is_swapped);
    cursor_bytes(&records, used);
    while (reader->has_header && cursor_left(&records)) {
        uint32_t type = cursor_u32(&records), size = cursor_u32(&records);
        uint64_t time = cursor_u64(&records);
        struct cursor body = cursor_narrow(&records, (uint64_t)size - JITDUMP_RECORD_HEADER);
        if (records.failed || body.failed)
            break;
        if (type <= JIT_CODE_MOVE)
            read_code_record(reader, type, time, body, entries);
        used += size;
    }
    return used;
}

void jitdump_reader_free(struct jitdump_reader *reader)
{
    map_free(&reader->by_index);
    arena_free(&reader->names);
    *reader = (struct jitdump_reader){0};
}

void code_list_write(struct output *out, const code_list *entries)
{
    output_varint(out, entries->count);
    vector_each(entry, entries) {
        output_varint(out, entry->start);
        output_varint(out, entry->size);
        output_varint(out, entry->time);
        output_varint(out, entry->name_length);
        output_bytes(out, entry->name, entry->name_length);
    }
}

void code_list_read(struct cursor *cursor, code_list *entries)
{
    for (uint64_t count = cursor_varint(cursor); count && !cursor->failed; count--) {
        struct code_entry entry = {.start = cursor_varint(cursor)};
        entry.size = cursor_varint(cursor);
        entry.time = cursor_varint(cursor);
        struct bytes name = cursor_bytes(cursor, cursor_varint(cursor));
        entry.name = (const char *)name.data;
        entry.name_length = (uint32_t)name.size;
        if (!cursor->failed)
            vector_push(entries, entry);
    }
}

bool kallsyms_next(struct bytes *rest, struct kallsyms_line *symbol)
{
    for (struct bytes line; text_next_line(rest, &line);) {
        if (!text_take_hex(&line, &symbol->address) || !text_skip_blanks(&line) || line.size < 3)
            continue;
        symbol->type = (char)*line.data;
        struct bytes name = {.data = line.data + 1, .size = line.size - 1};
        text_trim_end(&name);
        if (!text_skip_blanks(&name))
            continue;
        const uint8_t *end = name.data + name.size;
        const uint8_t *bracket = end[-1] == ']' ? memrchr(name.data, '[', name.size) : NULL;
        symbol->module = (struct bytes){.data = bracket, .size = bracket ? (size_t)(end - bracket) : 0};
        name.size -= symbol->module.size;
        text_trim_end(&name);
        symbol->name = name;
        if (name.size)
            return true;
    }
    return false;
}
