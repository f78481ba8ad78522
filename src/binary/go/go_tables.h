/*
 * Reads the tables that Go's runtime uses for its own tracebacks, which stripping leaves in place: function
 * names, frame sizes, source lines and inlined calls. It is thread-safe. Results live as long as the tables.
 */
#pragma once

#include "binary/debug_info.h"
#include "binary/symbols.h"

struct go_tables;

/* Returns NULL unless the file was built by Go 1.2 or later. The image must outlive the tables. */
struct go_tables *go_tables_open(const struct elf_image *image);
void go_tables_close(struct go_tables *tables);

void go_tables_add_symbols(const struct go_tables *tables, symbol_table *symbols);
bool go_tables_line_at(const struct go_tables *tables, uint64_t address, struct source_line *line);
/*
 * Sets `call` to the innermost inlined call at `address`, or to NULL if there is none. Returns false if the
 * tables do not say: for C code, and before Go 1.13.
 */
bool go_tables_inlined_at(struct go_tables *tables, uint64_t address, const struct inlined_call **call);

/* A function's stack frame at one address. */
struct go_frame {
    const char *function;
    uint64_t start, end; /* The function's code. */
    /* How far the function has lowered the stack pointer, unless it `writes_stack_pointer`. */
    int32_t size;
    uint64_t first_growth; /* The address after the first instruction that lowers the stack pointer, or 0. */
    /* These two are marked from Go 1.17 on. */
    bool is_outermost;
    bool writes_stack_pointer; /* It does more than add constants to it, and may switch to another stack. */
};

/* Returns false outside Go's functions. */
bool go_tables_frame_at(const struct go_tables *tables, uint64_t address, struct go_frame *frame);
