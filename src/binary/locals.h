/* Where a function's DWARF says that its variables are, and what its calls return. */
#pragma once

#include "binary/types.h"

/* The frame base that is no register: the stack pointer before the call. */
enum { BASE_CALL_FRAME = 254 };

struct local {
    uint64_t start, end;
    struct type *type;
    int64_t offset;
    uint8_t base;
    /*
     * In memory, a `type` lies at base + offset. Otherwise the register `base` points `offset` bytes into a
     * `type`.
     */
    bool in_memory;
};

struct locals {
    VECTOR(struct local) list; /* outer scopes first */
    struct map results;        /* by return address: the type that the call yields */
};

void locals_read(struct locals *locals, struct type_table *table, Dwarf_Die *function,
                 uint64_t entry_address);
void locals_free(struct locals *locals);
