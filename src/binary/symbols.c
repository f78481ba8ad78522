#include "binary/symbols.h"

#include "base/sort.h"

/* Symbols can nest, so a look-up tries this many that start before the address. */
enum { DEEPEST_NESTING = 8 };

/* The order of preference gives the alias that perf shows, so that the two tools' rows can be compared. */
static bool is_better_alias(const struct symbol *candidate, const struct symbol *held)
{
    if (candidate->open_ended != held->open_ended)
        return held->open_ended;
    if (candidate->binding != held->binding)
        return candidate->binding > held->binding;
    size_t underscores = strspn(candidate->name, "_"), held_underscores = strspn(held->name, "_");
    if (underscores != held_underscores)
        return underscores < held_underscores;
    return strcspn(candidate->name, "@") > strcspn(held->name, "@");
}

void symbol_table_finish(symbol_table *table)
{
    vector_sort_by_key(table, start);
    size_t kept = 0;
    vector_each(symbol, table) {
        struct symbol *last = kept ? &table->items[kept - 1] : NULL;
        if (last && last->start == symbol->start) {
            if (is_better_alias(symbol, last))
                *last = *symbol;
            continue;
        }
        bool inside_last = last && symbol->start - last->start < last->size;
        if (inside_last && last->open_ended)
            last->size = (uint32_t)(symbol->start - last->start);
        else if (inside_last && symbol->open_ended)
            continue; /* a label inside a function */
        else if (inside_last)
            last->has_nested = true;
        table->items[kept++] = *symbol;
    }
    table->count = kept;
}

const struct symbol *symbol_table_find(const symbol_table *table, uint64_t address)
{
    size_t index = vector_count_up_to(table, start, address);
    for (size_t tries = 0; index && tries < DEEPEST_NESTING; tries++) {
        const struct symbol *symbol = &table->items[--index];
        if (address - symbol->start < symbol->size)
            return symbol;
    }
    return NULL;
}
