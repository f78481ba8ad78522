#include "binary/decoders/operand_names.h"

#include "binary/demangle.h"

#include <inttypes.h>

/*
 * How many instructions before its use the address of a page is looked for. The value was chosen by
 * judgement.
 */
enum { FARTHEST_PAGE_LOAD = 32 };
/*
 * No linker puts a program lower. The per-CPU variables of vmlinux lie below it, among the small constants.
 */
enum { LOWEST_PROGRAM_ADDRESS = 0x200000 };

/*
 * On arm64, adrp puts the page of a global into a register, and a later instruction adds the rest. Returns
 * that page if it certainly is in the register at `step`, and otherwise 0.
 */
static uint64_t page_in_register(const function_code *code, const struct step *step, uint8_t number)
{
    for (size_t back = 0;
         back < FARTHEST_PAGE_LOAD && step > code->items && !step->jumped_to && step->fallen_into; back++) {
        const struct instruction_effects *effects = &(--step)->effects;
        if (step_is_call(step) || (effects->base_step && effects->memory.base == number))
            return 0;
        if (effects->written >> number & 1)
            return effects->effect == EFFECT_SUM && effects->memory.base == REGISTER_LOAD_BIAS
                       ? (uint64_t)effects->memory.displacement
                       : 0;
    }
    return 0;
}

struct reference {
    uint64_t address;   /* 0 if there is none */
    bool may_be_number; /* It is a constant that could lie inside a variable by chance. */
};

static struct reference arm64_reference(const function_code *code, const struct step *step)
{
    const struct memory_operand *memory = &step->effects.memory;
    /* An adrp is not named, since the variable at the start of its page is rarely the one that is meant. */
    if (memory->base == REGISTER_LOAD_BIAS)
        return (struct reference){.address = memory->size ? (uint64_t)memory->displacement : 0};
    bool adds_constant = memory->base < GENERAL_REGISTERS && memory->index == NO_REGISTER &&
                         (memory->size || (step->effects.effect == EFFECT_SUM && memory->displacement));
    uint64_t page = adds_constant ? page_in_register(code, step, memory->base) : 0;
    return (struct reference){.address = page ? page + (uint64_t)memory->displacement : 0};
}

static struct reference x86_reference(const struct elf_image *image, const struct step *step)
{
    const struct memory_operand *memory = &step->effects.memory;
    /* Only a program that is not position-independent can hold absolute addresses. */
    if (memory->opaque || (memory->base != REGISTER_LOAD_BIAS && image->header.e_type != ET_EXEC))
        return (struct reference){0};
    bool is_address = memory->base == REGISTER_LOAD_BIAS || (memory->size && memory->base == NO_REGISTER);
    return (struct reference){.address = (uint64_t)memory->displacement, .may_be_number = !is_address};
}

void operand_name_write(struct binary *binary, const function_code *code, const struct step *step,
                        struct output *out)
{
    const struct elf_image *image = binary_image(binary);
    struct reference reference =
        image->header.e_machine == EM_AARCH64 ? arm64_reference(code, step) : x86_reference(image, step);
    if (!reference.address || (reference.may_be_number && reference.address < LOWEST_PROGRAM_ADDRESS))
        return;
    const struct symbol *variable = binary_variable_at(binary, reference.address);
    const struct symbol *slot = variable ? NULL : binary_got_slot_at(binary, reference.address);
    const struct symbol *symbol = variable ?: slot;
    bool must_be_start = reference.may_be_number || !symbol;
    symbol = symbol ?: binary_function_at(binary, reference.address);
    if (!symbol || !*symbol->name || (must_be_start && symbol->start != reference.address))
        return;
    output_text(out, " <");
    demangle(symbol->name, out);
    output_text(out, slot ? "@got" : "");
    if (reference.address != symbol->start)
        output_format(out, "+0x%" PRIx64, reference.address - symbol->start);
    output_char(out, '>');
}
