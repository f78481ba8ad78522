/* One function's decoded instructions, in address order, with the jumps between them. */
#pragma once

#include "binary/elf_image.h"
#include "binary/instruction.h"

/* One instruction of the function. */
struct step {
    uint64_t address;
    struct instruction instruction;
    struct instruction_effects effects;
    bool fallen_into; /* Execution can fall through to it from the step before. */
    bool jumped_to;   /* It is the entry, or the target of a direct jump in the function. */
};

typedef VECTOR(struct step) function_code;

/* Whether this build can decode the instructions of an ELF machine, such as EM_AARCH64. */
bool code_can_decode(uint16_t machine);
/* Whether it can also print them. */
bool code_can_format(uint16_t machine);
/* Decodes the instruction at `address`, and appends it in assembler syntax. `syntax` matters only on x86. */
bool code_format(const struct elf_image *image, uint64_t address, enum syntax syntax,
                 struct instruction *instruction, struct output *out);

#ifdef __aarch64__
#define OWN_ELF_MACHINE EM_AARCH64
#else
#define OWN_ELF_MACHINE EM_X86_64
#endif

/* Decodes a range of addresses, up to the first bytes that are not an instruction. */
void code_add_range(function_code *code, const struct elf_image *image, uint64_t start, uint64_t end);
/* Sorts the steps and sets their flags. Call it once all ranges are added. */
void code_finish(function_code *code);
/* The step that starts at `address`, or NULL. */
struct step *code_step_at(const function_code *code, uint64_t address);
/* Where a direct jump within the function leads, or NULL. */
struct step *code_jump_target(const function_code *code, const struct step *step);

/* The memory operand of the instruction at `address`. Its size is 0 if there is none. */
struct memory_operand code_memory_at(const struct elf_image *image, uint64_t address);

static inline bool step_is_call(const struct step *step)
{
    return step->instruction.flow == FLOW_CALL || step->instruction.flow == FLOW_INDIRECT_CALL;
}
