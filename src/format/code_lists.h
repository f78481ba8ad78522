/* Parses the files that give names to ranges of code: JIT perf maps, jitdump files and kallsyms. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/output.h"
#include "base/vector.h"

/* One function. Its name points into the file and is not terminated. */
struct code_entry {
    uint64_t start, size;
    uint64_t time; /* when the code was loaded; 0 if the format has no times */
    const char *name;
    uint32_t name_length;
};

typedef VECTOR(struct code_entry) code_list;

/* Appends an entry for each line of the form "START SIZE name", and skips other lines. */
void perf_map_parse(struct bytes text, code_list *entries);

/* The state of reading one jitdump. Start with all zeroes. */
struct jitdump_reader {
    bool has_header, is_swapped;
    bool is_monotonic;   /* the times are on CLOCK_MONOTONIC */
    struct map by_index; /* each function's name, since a record that moves one gives only its index */
    struct arena names;  /* copies of the names, with `keeps_names` */
    bool keeps_names;    /* Set this if the file is read in pieces that are then discarded. */
};

/* Parses the next piece of a jitdump, or all of it. Returns how many bytes were whole records. */
size_t jitdump_parse(struct jitdump_reader *reader, struct bytes piece, code_list *entries);
/* Frees the reader's memory, and resets it for another file. */
void jitdump_reader_free(struct jitdump_reader *reader);

/*
 * These write and read entries as our recordings store them (docs/formats.md). Malformed ones are
 * skipped.
 */
void code_list_write(struct output *out, const code_list *entries);
void code_list_read(struct cursor *cursor, code_list *entries);

struct kallsyms_line {
    uint64_t address;
    char type;
    struct bytes name, module; /* the module is empty for the kernel itself */
};

/* Takes the next line of the form "address type name [module]"; false at the end. */
bool kallsyms_next(struct bytes *rest, struct kallsyms_line *symbol);
