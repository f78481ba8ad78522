/* Reads the symbols of an ELF file into a table. The table's names point into the file. */
#pragma once

#include "base/arena.h"
#include "binary/elf_image.h"
#include "binary/symbols.h"

enum symbol_kind { SYMBOLS_OF_CODE, SYMBOLS_OF_DATA };

/* Adds the symbols of .symtab, or of .dynsym if there is none. */
void elf_symbols_add(const struct elf_image *image, enum symbol_kind kind, symbol_table *table);
/* Adds "name@plt" for each PLT stub. symbol_table_finish must have been called, and this calls it again. */
void elf_symbols_add_plt(const struct elf_image *image, symbol_table *table, struct arena *names);
/*
 * Adds each slot of the global offset table, named after what it leads to. `functions` and `variables` must
 * be finished.
 */
void elf_symbols_add_got(const struct elf_image *image, const symbol_table *functions,
                         const symbol_table *variables, symbol_table *slots);
/* Finds the value of a symbol of any kind by its name. */
bool elf_symbol_value(const struct elf_image *image, const char *name, uint64_t *value);
/* Finds a symbol that .dynsym defines. The result is zeroed if there is none. */
struct symbol elf_exported_symbol(const struct elf_image *image, const char *name);
/* The ELF file that is compressed in .gnu_debugdata (MiniDebugInfo), or NULL. */
struct elf_image *elf_mini_debug_info(const struct elf_image *image);
bool elf_section_is_plt(const struct elf_section *section);
