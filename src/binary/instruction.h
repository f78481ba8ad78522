/* x86-64 instructions, decoded by Zydis if the build has it. Any thread may decode. */
#pragma once

#include "base/output.h"

enum flow {
    FLOW_ON,
    FLOW_JUMP,
    FLOW_CONDITIONAL,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_FAR, /* a system call, an interrupt, or a return from one */
};

struct instruction {
    uint8_t size;
    enum flow flow;
    uint64_t target; /* of a direct jump or call */
};

bool instructions_available(void);
/* False if the bytes are no instruction, or the build has no decoder. */
bool instruction_decode(struct bytes code, uint64_t address, struct instruction *instruction);
/* As instruction_decode, and appends it in AT&T syntax. */
bool instruction_format(struct bytes code, uint64_t address, struct instruction *instruction,
                        struct output *out);
