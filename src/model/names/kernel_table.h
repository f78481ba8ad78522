/*
 * Kernel symbols by address, in one block of bytes. The kernel takes 50 ms to print /proc/kallsyms, which is
 * longer than most reports take. So its built-in symbols, which cannot change until it reboots, are cached in
 * a private file in the user's cache directory.
 */
#pragma once

#include "base/output.h"

struct kernel_symbol {
    uint64_t start;
    uint32_t size;
    const char *name;
    const char *module; /* "[name]", or "" for the kernel itself */
};

/* A zeroed struct is an empty table. */
struct kernel_table {
    struct bytes block;
    bool mapped;
};

/* Builds a table from the text of kallsyms. It overwrites parts of that text. */
struct kernel_table kernel_table_parse(struct output *text, bool with_modules);
bool kernel_table_find(const struct kernel_table *table, uint64_t address, struct kernel_symbol *symbol);
void kernel_table_free(struct kernel_table *table);

/* The running kernel's table, if an earlier run in the same boot has stored it. `boot_id` may be NULL. */
bool kernel_table_load_cached(struct kernel_table *table, const char *boot_id);
void kernel_table_store_cached(const struct kernel_table *table, const char *boot_id);
