#include "format/code_lists.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_FLAG_ARCH_TIMESTAMP = 1,
    JITDUMP_RECORD_HEADER = 16,
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
    LONGEST_NAME = 1 << 16,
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

/* `by_index` holds each function's place in `entries` plus one: a move names its function by index. */
static void read_code_record(uint32_t type, uint64_t time, struct cursor body, code_list *entries,
                             struct map *by_index)
{
    struct code_entry entry = {.time = time};
    cursor_bytes(&body, type == JIT_CODE_MOVE ? 24 : 16);
    entry.start = cursor_u64(&body);
    entry.size = cursor_u64(&body);
    uint64_t index = cursor_u64(&body);
    if (type == JIT_CODE_LOAD) {
        entry.name = cursor_text(&body);
        entry.name_length = (uint32_t)strnlen(entry.name, LONGEST_NAME);
    } else {
        uint64_t known = map_get(by_index, index, 0);
        if (!known)
            return;
        entry.name = entries->items[known - 1].name;
        entry.name_length = entries->items[known - 1].name_length;
    }
    if (body.failed || !entry.size)
        return;
    vector_push(entries, entry);
    map_put(by_index, index, 0)->value = entries->count;
}

bool jitdump_parse(struct bytes contents, code_list *entries, bool *monotonic)
{
    struct cursor header = cursor_over(contents, false);
    uint32_t magic = cursor_u32(&header);
    header.swapped = magic != JITDUMP_MAGIC;
    cursor_u32(&header);
    uint32_t header_size = cursor_u32(&header);
    cursor_bytes(&header, 20);
    *monotonic = !(cursor_u64(&header) & JITDUMP_FLAG_ARCH_TIMESTAMP);
    if (header.failed || (header.swapped && __builtin_bswap32(magic) != JITDUMP_MAGIC))
        return false;
    AUTO_MAP struct map by_index = {0};
    struct cursor records = cursor_over(contents, header.swapped);
    cursor_bytes(&records, header_size);
    while (cursor_left(&records)) {
        uint32_t type = cursor_u32(&records), size = cursor_u32(&records);
        uint64_t time = cursor_u64(&records);
        struct cursor body = cursor_narrow(&records, (uint64_t)size - JITDUMP_RECORD_HEADER);
        if (!body.failed && type <= JIT_CODE_MOVE)
            read_code_record(type, time, body, entries, &by_index);
    }
    return true;
}

bool kallsyms_next(struct bytes *rest, struct kallsyms_line *symbol)
{
    for (struct bytes line; text_next_line(rest, &line);) {
        if (!text_take_hex(&line, &symbol->address) || !text_skip_blanks(&line) || line.size < 3)
            continue;
        symbol->type = (char)*line.data;
        struct bytes name = {line.data + 1, line.size - 1};
        text_trim_end(&name);
        if (!text_skip_blanks(&name))
            continue;
        const uint8_t *end = name.data + name.size;
        const uint8_t *bracket = end[-1] == ']' ? memrchr(name.data, '[', name.size) : NULL;
        symbol->module = (struct bytes){bracket, bracket ? (size_t)(end - bracket) : 0};
        name.size -= symbol->module.size;
        text_trim_end(&name);
        symbol->name = name;
        if (name.size)
            return true;
    }
    return false;
}
