/*
 * The type that an instruction accesses. Variables' locations say where types begin; from there they are
 * followed through registers, loads, stack slots and calls, along the function's control flow. Where paths
 * disagree, the answer is absent. One thread at a time.
 */
#pragma once

#include "binary/members.h"

struct type_flow {
    struct type_table table;
    bool usable;
    struct map functions;
};

/* Also for a binary without DWARF, of which nothing will be known. */
struct type_flow *type_flow_open(struct binary *binary);
void type_flow_close(struct type_flow *flow);

/* What the instruction at `address` reads or writes. */
struct typed_access type_flow_access(struct type_flow *flow, uint64_t address);
/* What a register points to just before that instruction. */
struct typed_access type_flow_register(struct type_flow *flow, uint64_t address, unsigned number);
/* What lies at the link-time address of data. */
struct typed_access type_flow_static(struct type_flow *flow, uint64_t address);
