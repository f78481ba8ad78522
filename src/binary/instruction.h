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

/* General registers have their DWARF numbers. */
enum {
    REGISTER_RAX = 0,
    REGISTER_RSP = 7,
    GENERAL_REGISTERS = 16,
    REGISTER_LOAD_BIAS = 16, /* as a base: the displacement is a link-time address */
    NO_REGISTER = 255,
};

/* base + index * scale + displacement */
struct memory_operand {
    int64_t displacement;
    uint8_t base, index, scale;
    uint8_t size; /* 0 if the instruction touches no memory through it */
    bool reads, writes;
    bool opaque; /* the general registers do not give its address: thread-local, a gather, 32 bits wide */
};

/* The few operations that addresses are made with. `memory` is their operand, if they have one. */
enum effect {
    EFFECT_OTHER,
    EFFECT_NOTHING,  /* padding */
    EFFECT_SUM,      /* target = the address in `memory`: a move, a constant, an addition, a shift, lea */
    EFFECT_MULTIPLY, /* target = source * factor */
    EFFECT_SELECT,   /* target = source, or stays */
    EFFECT_LOAD,     /* target = 8 bytes of memory */
    EFFECT_ADD_LOAD, /* target += 8 bytes of memory */
    EFFECT_STORE,    /* 8 bytes of memory = source */
    EFFECT_PUSH,     /* of source, or NO_REGISTER */
    EFFECT_POP,      /* into target */
};

struct instruction_effects {
    struct memory_operand memory;
    int32_t factor;
    uint16_t written; /* general registers, as bits */
    uint8_t effect, target, source;
    bool narrow; /* only the lower 32 bits of the result are as `effect` says */
};

/* As instruction_decode, and says what it does to registers and memory. */
bool instruction_examine(struct bytes code, uint64_t address, struct instruction *instruction,
                         struct instruction_effects *effects);
