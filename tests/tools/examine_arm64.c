/*
 * Prints what the arm64 decoder makes of each instruction on standard input, which is a hexadecimal address
 * and word on each line. test_arm64_instructions.py compares that with objdump.
 */
#include "binary/decoders/arm64.h"

#include <endian.h>
#include <stdio.h>

int main(void)
{
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        uint32_t word = htole32((uint32_t)strtoul(rest, NULL, 16));
        struct instruction instruction;
        struct instruction_effects effects;
        if (!arm64_examine((struct bytes){.data = (uint8_t *)&word, .size = sizeof word}, address,
                           &instruction, &effects))
            return 1;
        const struct memory_operand *memory = &effects.memory;
        printf("%d %llu %u %d %d %d %d %d %d %u %lld %d\n", instruction.flow,
               (unsigned long long)instruction.target, effects.written, effects.effect == EFFECT_SUM,
               memory->size, memory->reads, memory->writes, memory->base, memory->index, memory->scale,
               (long long)memory->displacement, effects.base_step);
    }
    return 0;
}
