/*
 * Looks up an address in DWARF: its compilation unit, function, inlined calls and source line. Each unit and
 * function is read once, on first use, into tables that all threads share.
 */
#pragma once

#include "binary/dwarf_package.h"

struct source_line {
    const char *file, *directory; /* the file may be relative to the directory, which may be NULL */
    int line;
};

/* The file's path, joined to its directory. The caller frees it. */
char *source_line_path(const struct source_line *line);

struct inlined_call {
    const char *name; /* mangled, where the language mangles; NULL if it has none */
    /* The inlined call around it, or NULL if the out-of-line function made this call. */
    const struct inlined_call *caller;
    /* Where the call was made. Its file is NULL if that is unknown, as it always is with USE_INLINES. */
    struct source_line site;
};

struct debug_info;

/*
 * Takes ownership of both. `use` is that of the source. `package` may be NULL, and must be unless the use is
 * USE_INLINES.
 */
struct debug_info *debug_info_open(struct dwarf_source *source, struct dwarf_package *package,
                                   enum dwarf_use use);
void debug_info_close(struct debug_info *info);
struct dwarf_source *debug_info_source(const struct debug_info *info);

/* The innermost inlined call at `address`, or NULL. */
const struct inlined_call *debug_info_inlined_at(struct debug_info *info, uint64_t address);
/* These need a source opened with USE_EVERYTHING. */
bool debug_info_line_at(struct debug_info *info, uint64_t address, struct source_line *line);
/*
 * Finds the DIE of the out-of-line function at `address`, in the `dwarf` handle that the caller has borrowed.
 */
bool debug_info_function_at(struct debug_info *info, Dwarf *dwarf, uint64_t address, Dwarf_Die *function);
/* The root DIE of a unit. With split DWARF, it is in another file than `skeleton`. */
Dwarf_Die debug_info_unit_root(Dwarf_Die *skeleton);
