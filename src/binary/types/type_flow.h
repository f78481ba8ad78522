/*
 * Finds the type of the data that an instruction accesses, by data-flow analysis. DWARF gives the types of
 * variables at their locations. From there, types are followed through registers, loads, stack slots and
 * calls, along the function's control flow. Where paths disagree, the type is unknown. It is not thread-safe.
 */
#pragma once

#include "binary/types/members.h"

struct type_flow {
    struct type_table table;
    bool usable;          /* The binary has DWARF. */
    struct map functions; /* the functions that have been analysed */
};

/* This also succeeds for a binary without DWARF, but then every type is unknown. */
struct type_flow *type_flow_open(struct binary *binary);
void type_flow_close(struct type_flow *flow);

/* What the instruction at `address` reads or writes. */
struct typed_access type_flow_access(struct type_flow *flow, uint64_t address);
/* What a register points to just before that instruction. */
struct typed_access type_flow_register(struct type_flow *flow, uint64_t address, unsigned number);
/* What lies at the link-time address of data. */
struct typed_access type_flow_static(struct type_flow *flow, uint64_t address);
