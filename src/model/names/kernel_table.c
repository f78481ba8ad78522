#include "model/names/kernel_table.h"

#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/user_cache.h"
#include "binary/symbols.h"
#include "format/code_lists.h"

#include <stdio.h>

/*
 * kallsyms gives no sizes. A function ends at the next symbol, or after this many bytes, which was chosen by
 * judgement.
 */
enum { LARGEST_FUNCTION = 1 << 17 };
enum { BOOT_ID_LENGTH = 36 }; /* a UUID as text */
#define CACHE_NAME "kallsyms"

/* The block is a header, the entries, and then each name and its module as two strings. */
struct header {
    char stamp[56];
    uint64_t count;
};

struct entry {
    uint64_t start;
    uint32_t size, name;
};

_Static_assert(sizeof(struct header) == 64 && sizeof(struct entry) == 16 && offsetof(struct entry, size) == 8,
               "the cache file holds these structs: change the version in its stamp with their layout");

static void stamp_with_boot(struct header *header, const char *boot)
{
    snprintf(header->stamp, sizeof header->stamp, "%s", boot ? "kallsyms 1 " : "");
    strncat(header->stamp, boot ?: "", BOOT_ID_LENGTH);
}

static bool is_boundary_mark(const char *name)
{
    static const char *const marks[] = {"_etext", "_einittext", "_text", "_stext", "_sinittext"};
    return *name == '_' && (TEXT_INDEX(name, marks) >= 0 || text_ends_with(name, "_text_end") ||
                            text_ends_with(name, "_text_start"));
}

static enum symbol_binding binding_of(char type)
{
    if (type == 'w' || type == 'W')
        return BINDING_WEAK;
    return type == 'T' ? BINDING_GLOBAL : BINDING_LOCAL;
}

/* Terminates each name in place; a module's name then follows its symbol's, behind the terminator. */
static void read_symbols(struct output *text, bool with_modules, symbol_table *symbols)
{
    output_repeat(text, 0, 2);
    struct bytes rest = {.data = (const uint8_t *)text->data, .size = text->size -= 2};
    for (struct kallsyms_line line; kallsyms_next(&rest, &line);) {
        char *name = (char *)line.name.data, type = (char)(line.type | 0x20);
        if (!line.address || *name == '$' || (line.module.size && !with_modules))
            continue;
        name[line.name.size] = 0;
        if (line.module.size)
            memmove(name + line.name.size + 1, line.module.data, line.module.size);
        /* Other symbols only end the function before them, and lose to any function at their address. */
        bool is_function = (type == 't' || type == 'w') && !is_boundary_mark(name);
        uint8_t rank = is_function ? 1 + binding_of((char)line.type) : 0;
        vector_push(symbols, (struct symbol){.start = line.address,
                                             .name = is_function ? name : "\0",
                                             .size = LARGEST_FUNCTION,
                                             .binding = rank,
                                             .open_ended = true});
    }
    symbol_table_finish(symbols);
}

struct kernel_table kernel_table_parse(struct output *text, bool with_modules)
{
    AUTO_VECTOR symbol_table symbols = {0};
    read_symbols(text, with_modules, &symbols);
    struct header header = {.count = symbols.count};
    struct output block = {0};
    output_grow(&block, text->size + symbols.count * sizeof(struct entry));
    output_bytes(&block, &header, sizeof header);
    output_repeat(&block, 0, symbols.count * sizeof(struct entry));
    vector_each(symbol, &symbols) {
        const char *module = symbol->name + strlen(symbol->name) + 1;
        struct entry entry = {
            .start = symbol->start, .size = *symbol->name ? symbol->size : 0, .name = (uint32_t)block.size};
        memcpy(block.data + sizeof header + (size_t)(symbol - symbols.items) * sizeof entry, &entry,
               sizeof entry);
        output_terminated(&block, symbol->name);
        output_bytes(&block, module, *module == '[' ? strcspn(module, "]") + 1 : 0);
        output_char(&block, 0);
    }
    output_repeat(&block, 0, 2);
    return (struct kernel_table){.block = output_contents(&block)};
}

bool kernel_table_find(const struct kernel_table *table, uint64_t address, struct kernel_symbol *symbol)
{
    const struct header *header = (const void *)table->block.data;
    if (!header)
        return false;
    const struct entry *entries = (const void *)(header + 1);
    size_t below = count_up_to_key(entries, header->count, start, address);
    const struct entry *entry = below ? &entries[below - 1] : NULL;
    if (!entry || address - entry->start >= entry->size || entry->name >= table->block.size - 1)
        return false;
    const char *name = (const char *)table->block.data + entry->name;
    *symbol = (struct kernel_symbol){
        .start = entry->start, .size = entry->size, .name = name, .module = name + strlen(name) + 1};
    return true;
}

void kernel_table_free(struct kernel_table *table)
{
    if (table->mapped)
        file_unmap(&table->block);
    free((void *)table->block.data);
    *table = (struct kernel_table){0};
}

bool kernel_table_load_cached(struct kernel_table *table, const char *boot_id)
{
    if (!user_cache_map(CACHE_NAME, &table->block))
        return false;
    struct header now = {0};
    const struct header *stored = (const void *)table->block.data;
    const uint8_t *end = table->block.data + table->block.size;
    stamp_with_boot(&now, boot_id);
    table->mapped = true;
    if (table->block.size >= sizeof now + 2 && *now.stamp &&
        memcmp(stored->stamp, now.stamp, sizeof now.stamp) == 0 && !end[-1] && !end[-2] &&
        stored->count <= (table->block.size - sizeof now) / sizeof(struct entry))
        return true;
    kernel_table_free(table);
    return false;
}

void kernel_table_store_cached(const struct kernel_table *table, const char *boot_id)
{
    struct header header = *(const struct header *)table->block.data;
    stamp_with_boot(&header, boot_id);
    user_cache_store(
        CACHE_NAME, (struct bytes){.data = (const uint8_t *)&header, .size = sizeof header},
        (struct bytes){.data = table->block.data + sizeof header, .size = table->block.size - sizeof header});
}
