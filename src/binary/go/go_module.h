/*
 * Finds the data that Go's runtime keeps for its own tracebacks in an ELF file: the function table (pclntab)
 * and the module's description (moduledata). Stripping removes their symbols, and an external linker may
 * merge their sections with others.
 */
#pragma once

#include "binary/elf_image.h"

/* The table's layouts, by the version of Go that introduced each. */
enum go_layout { GO_1_2, GO_1_16, GO_1_18, GO_1_20 };

struct go_relocation {
    uint64_t address, value;
};

struct go_module {
    const struct elf_image *image;
    enum go_layout layout;
    struct bytes table; /* It reaches to the end of its section. */
    uint64_t table_address;
    uint8_t word_size, instruction_size;
    /* From Go 1.18 on, the table has offsets from these two addresses. Each is 0 if it is unknown. */
    uint64_t code, function_data;
    VECTOR(struct go_relocation) relocations; /* Sorted by address, and read only if a pointer needs them. */
};

/* Returns false if the file has no table of a known layout. Otherwise the caller must free the module. */
bool go_module_find(const struct elf_image *image, struct go_module *module);
void go_module_free(struct go_module *module);

/* Takes an integer of the size of a pointer. */
static inline uint64_t go_module_word(const struct go_module *module, struct cursor *cursor)
{
    return module->word_size == sizeof(uint64_t) ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* The pointer at a link-time address, with its relocation applied; 0 if there is none. */
uint64_t go_module_pointer_at(const struct go_module *module, uint64_t address);
