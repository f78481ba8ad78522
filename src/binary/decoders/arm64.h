/* Decodes and disassembles arm64 instructions. All of these functions are thread-safe. */
#pragma once

#include "binary/instruction.h"

enum { ARM64_INSTRUCTION_SIZE = 4 };

/* The arm64 form of instruction_examine. It needs no library, so every build has it. */
bool arm64_examine(struct bytes code, uint64_t address, struct instruction *instruction,
                   struct instruction_effects *effects);

/* Whether the build has Capstone, and the library is installed. */
bool arm64_text_available(void);
/* Appends one instruction in assembler syntax. Returns false if the build has no disassembler. */
bool arm64_format(uint32_t word, uint64_t address, struct output *out);

/* Bits `high` to `low` of an instruction, as Arm's Architecture Reference Manual numbers them. */
static inline uint32_t arm64_field(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((2U << (high - low)) - 1);
}

/* The atomic instructions of Armv8.1: ldadd, swp and their relatives, and cas. */
static inline bool arm64_is_atomic_operation(uint32_t word)
{
    return (word & 0x3f200c00) == 0x38200000;
}

static inline bool arm64_is_compare_and_swap(uint32_t word)
{
    return (word & 0x3fa07c00) == 0x08a07c00;
}
