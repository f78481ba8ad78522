/* Files that list named code by address: JIT perf maps, jitdump, and kallsyms. */
#pragma once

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

/* False if this is no jitdump. `*monotonic` says whether the times are on CLOCK_MONOTONIC. */
bool jitdump_parse(struct bytes contents, code_list *entries, bool *monotonic);

struct kallsyms_line {
    uint64_t address;
    char type;
    struct bytes name, module; /* the module is empty for the kernel itself */
};

/* Takes the next line of the form "address type name [module]"; false at the end. */
bool kallsyms_next(struct bytes *rest, struct kallsyms_line *symbol);
