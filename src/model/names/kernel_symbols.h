/*
 * Kernel and module names from kallsyms: a file that the user gives, the running kernel's, or perf's cached
 * copy.
 */
#pragma once

#include "model/names/kernel_table.h"
#include "model/tasks/object.h"
#include "model/tasks/origin.h"

struct kernel_symbols {
    struct once loaded, modules_loaded;
    struct kernel_table table, with_modules;
    enum absence absence;
    bool from_this_boot;
    uint64_t relocation; /* recorded addresses minus those in the table */
};

/* It is thread-safe. `kernel` is the object of the kernel itself. */
bool kernel_symbols_find(struct kernel_symbols *symbols, struct origin *origin, const struct object *kernel,
                         struct location location, struct kernel_symbol *symbol);
/* Loads the symbols at once, instead of on first use. */
void kernel_symbols_load(struct kernel_symbols *symbols, struct origin *origin, const struct object *kernel);
void kernel_symbols_free(struct kernel_symbols *symbols);
/* Where the running kernel's `name` lies; 0 if that is hidden. Only the first symbols are searched. */
uint64_t running_kernel_anchor(const struct local_system *system, const char *name);
