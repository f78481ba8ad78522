/* Files that list named code by address: JIT perf maps, jitdump, and kallsyms. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/output.h"
#include "base/vector.h"

/* The texts point into the file and are not terminated. */
struct code_entry {
    uint64_t start, size;
    uint64_t time; /* from when the code was there; 0 if the format has no times */
    const char *name;
    uint32_t name_length;
};

typedef VECTOR(struct code_entry) code_list;

/* Lines of "START SIZE name". Other lines are skipped. */
void perf_map_parse(struct bytes text, code_list *entries);

/* The state of reading one jitdump. All zeroes is its start. */
struct jitdump_reader {
    bool has_header, is_swapped;
    bool is_monotonic;   /* the times are on CLOCK_MONOTONIC */
    struct map by_index; /* each function's name, since a record that moves one gives only its index */
    struct arena names;  /* copies of the names, with `keeps_names` */
    bool keeps_names;    /* set this if the file comes in pieces that do not last */
};

/* Parses the next piece of a jitdump, or all of it. Returns how many bytes were whole records. */
size_t jitdump_parse(struct jitdump_reader *reader, struct bytes piece, code_list *entries);
/* Also puts the reader back to the start. */
void jitdump_reader_free(struct jitdump_reader *reader);

/* The form in which our recordings store entries: see docs/formats.md. What is malformed is left out. */
void code_list_write(struct output *out, const code_list *entries);
void code_list_read(struct cursor *cursor, code_list *entries);

struct kallsyms_line {
    uint64_t address;
    char type;
    struct bytes name, module; /* the module is empty for the kernel itself */
};

/* Takes the next line of the form "address type name [module]"; false at the end. */
bool kallsyms_next(struct bytes *rest, struct kallsyms_line *symbol);
