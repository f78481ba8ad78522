/*
 * A table of symbols by address. Push the symbols and call symbol_table_finish. After that, threads may share
 * it.
 */
#pragma once

#include "base/vector.h"

enum symbol_binding { BINDING_WEAK, BINDING_LOCAL, BINDING_GLOBAL };

struct symbol {
    uint64_t start;
    const char *name; /* borrowed, not demangled */
    uint32_t size;
    uint8_t binding;
    bool open_ended; /* The file gives no size, so `size` is only an upper bound. */
    bool has_nested; /* another symbol starts inside it */
};

typedef VECTOR(struct symbol) symbol_table;

/* Sorts the table, keeps the best of each address's aliases, and ends open-ended symbols at the next one. */
void symbol_table_finish(symbol_table *table);
const struct symbol *symbol_table_find(const symbol_table *table, uint64_t address);

/*
 * A finished table with an index that divides its addresses into equal parts. A look-up in a large table then
 * costs two cache misses instead of ten.
 */
struct indexed_symbols {
    symbol_table table;
    unsigned part_bits; /* A part has this many bits of address, and the first begins at the first symbol. */
    size_t part_count;
    uint32_t *part_starts; /* how many symbols start before each part, and at the end how many there are */
};

/* Takes ownership of the table. */
struct indexed_symbols indexed_symbols_new(symbol_table table);
const struct symbol *indexed_symbols_find(const struct indexed_symbols *symbols, uint64_t address);
/* The last symbol that starts at or before `address`, or NULL. */
const struct symbol *indexed_symbols_floor(const struct indexed_symbols *symbols, uint64_t address);
void indexed_symbols_free(struct indexed_symbols *symbols);
