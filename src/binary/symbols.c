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

/* `index` is the number of symbols that start at or before `address`. */
static const struct symbol *find_covering(const symbol_table *table, size_t index, uint64_t address)
{
    for (size_t tries = 0; index && tries < DEEPEST_NESTING; tries++) {
        const struct symbol *symbol = &table->items[--index];
        if (address - symbol->start < symbol->size)
            return symbol;
    }
    return NULL;
}

const struct symbol *symbol_table_find(const symbol_table *table, uint64_t address)
{
    return find_covering(table, vector_count_up_to(table, start, address), address);
}

struct indexed_symbols indexed_symbols_new(symbol_table table)
{
    struct indexed_symbols symbols = {.table = table};
    if (!table.count)
        return symbols;
    uint64_t first = table.items[0].start, span = vector_last(&table)->start - first;
    while (span >> symbols.part_bits > table.count)
        symbols.part_bits++;
    symbols.part_count = (size_t)(span >> symbols.part_bits) + 1;
    symbols.part_starts = memory_new(symbols.part_count + 1, sizeof *symbols.part_starts);
    vector_each(symbol, &table)
        symbols.part_starts[((symbol->start - first) >> symbols.part_bits) + 1]++;
    for (size_t part = 0; part < symbols.part_count; part++)
        symbols.part_starts[part + 1] += symbols.part_starts[part];
    return symbols;
}

static size_t count_up_to(const struct indexed_symbols *symbols, uint64_t address)
{
    const symbol_table *table = &symbols->table;
    if (!table->count || address < table->items[0].start)
        return 0;
    size_t part = MIN((address - table->items[0].start) >> symbols->part_bits, symbols->part_count - 1);
    size_t before = symbols->part_starts[part];
    return before +
           count_up_to_key(table->items + before, symbols->part_starts[part + 1] - before, start, address);
}

const struct symbol *indexed_symbols_find(const struct indexed_symbols *symbols, uint64_t address)
{
    return find_covering(&symbols->table, count_up_to(symbols, address), address);
}

const struct symbol *indexed_symbols_floor(const struct indexed_symbols *symbols, uint64_t address)
{
    size_t count = count_up_to(symbols, address);
    return count ? &symbols->table.items[count - 1] : NULL;
}

void indexed_symbols_free(struct indexed_symbols *symbols)
{
    vector_free(&symbols->table);
    free(symbols->part_starts);
}
