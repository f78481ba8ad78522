#include "model/names/kernel_table.h"

#include "base/destination.h"
#include "base/file.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/trusted_path.h"
#include "binary/symbols.h"
#include "format/code_lists.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/*
 * kallsyms gives no sizes. A function ends at the next symbol, or after this many bytes, which was chosen by
 * judgement.
 */
enum { LARGEST_FUNCTION = 1 << 17 };
enum { BOOT_ID_LENGTH = 36 }; /* a UUID as text */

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

static bool is_own_directory(const char *path, bool create)
{
    if (create)
        mkdir(path, 0700);
    AUTO_CLOSE int directory = trusted_path_open(AT_FDCWD, path);
    struct stat status;
    return directory >= 0 && fstat(directory, &status) == 0 && status.st_uid == geteuid();
}

/* NULL unless the directory is this user's own: under sudo, $HOME may be someone else's. */
static char *cache_path(bool create)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *base = chosen && *chosen ? chosen : getenv("HOME");
    if (!base || !is_own_directory(base, false))
        return NULL;
    AUTO_FREE char *caches = text_format("%s%s", base, base == chosen ? "" : "/.cache");
    AUTO_FREE char *directory = text_format("%s/perfglass", caches);
    return is_own_directory(caches, create) && is_own_directory(directory, create)
               ? text_format("%s/kallsyms", directory)
               : NULL;
}

bool kernel_table_load_cached(struct kernel_table *table, const char *boot_id)
{
    AUTO_FREE char *path = cache_path(false);
    struct stat status;
    AUTO_CLOSE int descriptor = path ? file_open_regular(AT_FDCWD, path, O_NOFOLLOW, &status) : -1;
    struct header now = {0};
    if (descriptor < 0 || status.st_uid != geteuid() || (size_t)status.st_size < sizeof now + 2 ||
        !file_map(descriptor, (size_t)status.st_size, &table->block))
        return false;
    const struct header *stored = (const void *)table->block.data;
    const uint8_t *end = table->block.data + table->block.size;
    stamp_with_boot(&now, boot_id);
    table->mapped = true;
    if (*now.stamp && memcmp(stored->stamp, now.stamp, sizeof now.stamp) == 0 && !end[-1] && !end[-2] &&
        stored->count <= (table->block.size - sizeof now) / sizeof(struct entry))
        return true;
    kernel_table_free(table);
    return false;
}

void kernel_table_store_cached(const struct kernel_table *table, const char *boot_id)
{
    AUTO_FREE char *path = cache_path(true);
    CLEANUP(destination_close) struct destination file = {0};
    struct error ignored;
    struct header header = *(const struct header *)table->block.data;
    stamp_with_boot(&header, boot_id);
    if (path && destination_open(&file, path, DESTINATION_CACHE, &ignored) &&
        write_all(file.descriptor, &header, sizeof header) &&
        write_all(file.descriptor, table->block.data + sizeof header, table->block.size - sizeof header))
        destination_publish(&file, &ignored);
}
