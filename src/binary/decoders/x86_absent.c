/* Stands in for x86_zydis.c in builds without Zydis. */
#include "binary/instruction.h"

bool instructions_available(void)
{
    return false;
}

bool instruction_decode(struct bytes code, uint64_t address, struct instruction *instruction)
{
    return false;
}

bool instruction_format(struct bytes code, uint64_t address, enum syntax syntax,
                        struct instruction *instruction, struct output *out)
{
    return false;
}

bool instruction_examine(struct bytes code, uint64_t address, struct instruction *instruction,
                         struct instruction_effects *effects)
{
    return false;
}
