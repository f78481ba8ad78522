/* Reads from DWARF where a function keeps its variables, and which types its calls return. */
#pragma once

#include "binary/types/types.h"

/*
 * A value for `base` that is not a register but the canonical frame address: the stack pointer before the
 * call.
 */
enum { BASE_CALL_FRAME = 254 };

/* The location of one variable. */
struct local {
    uint64_t start, end; /* the addresses of the code in which this location holds */
    struct type *type;
    int64_t offset;
    uint8_t base;
    /*
     * If true, an object of `type` lies at base + offset. If false, the register `base` points `offset` bytes
     * into one.
     */
    bool in_memory;
};

struct locals {
    VECTOR(struct local) list; /* outer scopes first */
    struct map results;        /* maps a call's return address to the type that it returns */
};

void locals_read(struct locals *locals, struct type_table *table, Dwarf_Die *function,
                 uint64_t entry_address);
void locals_free(struct locals *locals);
