/*
 * What we know of an instruction, on any architecture. The functions here decode x86-64 with Zydis, if the
 * build has it, and are thread-safe. code.h chooses the decoder that suits a file.
 */
#pragma once

#include "base/output.h"

enum flow {
    FLOW_ON, /* Execution continues with the next instruction. */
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
    uint64_t target; /* the destination of a direct jump or call */
};

bool instructions_available(void);
/* Returns false if the bytes are not an instruction, or the build has no decoder. */
bool instruction_decode(struct bytes code, uint64_t address, struct instruction *instruction);
/* How x86 instructions are written. */
enum syntax { SYNTAX_ATT, SYNTAX_INTEL, SYNTAX_COUNT };
/* As instruction_decode, and appends its text. */
bool instruction_format(struct bytes code, uint64_t address, enum syntax syntax,
                        struct instruction *instruction, struct output *out);

/* General registers have their DWARF numbers. */
enum {
    REGISTER_RAX = 0,
    REGISTER_RSP = 7,
    GENERAL_REGISTERS = 32, /* on arm64; x86-64 has the first 16 */
    /* As a base, this means that the displacement is a link-time address. */
    REGISTER_LOAD_BIAS = 32,
    NO_REGISTER = 255,
};

/* base + index * scale + displacement */
struct memory_operand {
    int64_t displacement;
    uint32_t scale;
    uint8_t base, index;
    bool narrow_index; /* The index is the lower 32 bits of its register, as a signed number. */
    uint8_t size;      /* 0 if the instruction touches no memory through it */
    bool reads, writes;
    /* The general registers do not give its address: it is thread-local, a gather, or 32 bits wide. */
    bool opaque;
};

/* The few operations with which addresses are computed. `memory` is their operand, if they have one. */
enum effect {
    EFFECT_OTHER,
    EFFECT_NOTHING,      /* padding */
    EFFECT_SUM,          /* target = the address in `memory`: a move, a constant, an addition, a shift, lea */
    EFFECT_MULTIPLY,     /* target = source * factor */
    EFFECT_MULTIPLY_ADD, /* target = source * the index + the base of `memory` */
    EFFECT_SELECT,       /* target = source, or is unchanged: cmov */
    EFFECT_LOAD,         /* target = 8 bytes of memory */
    EFFECT_ADD_LOAD,     /* target += 8 bytes of memory */
    EFFECT_STORE,        /* 8 bytes of memory = source */
    EFFECT_PUSH,         /* a push of source, or NO_REGISTER */
    EFFECT_POP,          /* into target */
};

struct instruction_effects {
    struct memory_operand memory;
    int32_t factor;
    uint32_t written; /* a bit for each general register that it changes, except by `base_step` */
    uint8_t effect, target, source;
    bool narrow;    /* only the lower 32 bits of the result are as `effect` says */
    bool traps;     /* It marks a place that is never reached, as ud2 does, so execution does not go on. */
    bool subtracts; /* With EFFECT_OTHER: target = the base of `memory` - its scaled index. */
    /* On arm64, a load or store may also move the next 8 bytes, to or from the register `second`. */
    bool has_second;
    uint8_t second;
    int16_t base_step; /* It may then add this to its base register. */
};

/* As instruction_decode, and says what it does to registers and memory. */
bool instruction_examine(struct bytes code, uint64_t address, struct instruction *instruction,
                         struct instruction_effects *effects);
