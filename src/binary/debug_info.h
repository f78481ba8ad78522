/*
 * From an address to its DWARF: unit, function, inlined calls and source line. Each unit and function is
 * read once, when first asked about, into tables that all threads share.
 */
#pragma once

#include "binary/dwarf_source.h"

struct inlined_call {
    const char *name;                  /* mangled, where the language mangles; NULL if it has none */
    const struct inlined_call *caller; /* NULL if the real function made this call */
};

struct source_line {
    const char *file, *directory; /* the file may be relative to the directory, which may be NULL */
    int line;
};

struct debug_info;

/* Takes over `source`. */
struct debug_info *debug_info_open(struct dwarf_source *source);
void debug_info_close(struct debug_info *info);
struct dwarf_source *debug_info_source(const struct debug_info *info);

/* The innermost inlined call at `address`, or NULL. */
const struct inlined_call *debug_info_inlined_at(struct debug_info *info, uint64_t address);
/* These need a source opened with USE_EVERYTHING. */
bool debug_info_line_at(struct debug_info *info, uint64_t address, struct source_line *line);
/* The entry of the real function at `address`, in the caller's handle. */
bool debug_info_function_at(struct debug_info *info, Dwarf *dwarf, uint64_t address, Dwarf_Die *function);
/* The root of a unit, which for split DWARF lies in another file than `skeleton`. */
Dwarf_Die debug_info_unit_root(Dwarf_Die *skeleton);
