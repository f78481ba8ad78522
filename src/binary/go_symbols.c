#include "binary/go_symbols.h"

/* The first word of the table, by the version of Go that introduced it. */
#define MAGIC_OF_1_18 0xfffffff0
#define MAGIC_OF_1_20 0xfffffff1
enum { ENTRY_SIZE = 8, MOST_PADDING = 64 };

/* The words that follow the table's first eight bytes. */
enum { FUNCTION_COUNT, FILE_COUNT, TEXT_START, NAMES, UNITS, FILES, LINES, FUNCTIONS, HEADER_WORDS };

/*
 * Returns the address of Go's first function, or 0 if it is not known. If the header leaves it to a
 * relocation, it is known only when no C code shares the .text section.
 */
static uint64_t start_of_code(const struct elf_image *image, uint64_t stated, uint64_t size)
{
    const struct elf_section *text = elf_image_section(image, ".text");
    if (!text || size > text->header.sh_size)
        return 0;
    uint64_t spare = text->header.sh_size - size;
    if (stated - text->header.sh_addr <= spare)
        return stated;
    return spare < MOST_PADDING ? text->header.sh_addr : 0;
}

static const char *name_of(struct bytes all, const uint64_t *header, uint32_t function, bool swapped)
{
    struct cursor field = cursor_at(all, header[FUNCTIONS] + function + 4, 4, swapped);
    struct cursor names = cursor_over(all, swapped);
    cursor_bytes(&names, header[NAMES] + cursor_u32(&field));
    /* Limit the search for the name's NUL, so that a damaged table cannot make every name very long. */
    names.end = names.at + MIN(cursor_left(&names), 1 << 16);
    const char *name = cursor_text(&names);
    return field.failed || names.failed ? NULL : name;
}

void go_symbols_add(const struct elf_image *image, symbol_table *table)
{
    const struct elf_section *section =
        elf_image_section(image, ".gopclntab") ?: elf_image_section(image, ".data.rel.ro.gopclntab");
    if (!section)
        return;
    struct cursor cursor = cursor_over(section->data, image->swapped);
    uint32_t magic = cursor_u32(&cursor);
    uint64_t header[HEADER_WORDS];
    cursor_u32(&cursor);
    for (size_t i = 0; i < HEADER_WORDS; i++)
        header[i] = image->wide ? cursor_u64(&cursor) : cursor_u32(&cursor);
    if ((magic != MAGIC_OF_1_18 && magic != MAGIC_OF_1_20) || header[FUNCTION_COUNT] > section->data.size)
        return;
    /*
     * Each entry holds a function's start and the offset of its description. A final word gives the last
     * one's end.
     */
    uint64_t size = header[FUNCTION_COUNT] * ENTRY_SIZE;
    struct cursor entries = cursor_at(section->data, header[FUNCTIONS], size + 4, image->swapped);
    if (entries.failed)
        return;
    uint64_t code = start_of_code(image, header[TEXT_START], load_u32(entries.at + size, image->swapped));
    for (uint32_t start = cursor_u32(&entries), end; code && cursor_left(&entries); start = end) {
        const char *name = name_of(section->data, header, cursor_u32(&entries), image->swapped);
        end = cursor_u32(&entries);
        if (name && *name && end > start)
            vector_push(table, (struct symbol){.start = code + start,
                                               .name = name,
                                               .size = end - start,
                                               .binding = BINDING_GLOBAL});
    }
}
