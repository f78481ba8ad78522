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
