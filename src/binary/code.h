/* One function's instructions, in address order, with the jumps between them. */
#pragma once

#include "binary/elf_image.h"
#include "binary/instruction.h"

struct step {
    uint64_t address;
    struct instruction instruction;
    struct instruction_effects effects;
    bool fallen_into; /* the step before it can run on into it */
    bool jumped_to;
};

typedef VECTOR(struct step) function_code;

/* Decodes a range, as far as it holds instructions. */
void code_add_range(function_code *code, const struct elf_image *image, uint64_t start, uint64_t end);
/* Orders and links the steps, once all ranges are added. */
void code_finish(function_code *code);
/* The step that starts at `address`, or NULL. */
struct step *code_step_at(const function_code *code, uint64_t address);
/* Where a direct jump within the function leads, or NULL. */
struct step *code_jump_target(const function_code *code, const struct step *step);

/* The operand of the one instruction at `address`; its size is 0 if there is none. */
struct memory_operand code_memory_at(const struct elf_image *image, uint64_t address);

static inline bool step_is_call(const struct step *step)
{
    return step->instruction.flow == FLOW_CALL || step->instruction.flow == FLOW_INDIRECT_CALL;
}
