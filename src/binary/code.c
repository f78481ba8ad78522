#include "binary/code.h"

#include "base/sort.h"
#include "binary/decoders/arm64.h"

/* A longer range is not decoded, so that a damaged symbol cannot use up time and memory. */
enum { LARGEST_FUNCTION = 1 << 20 };

bool code_can_decode(uint16_t machine)
{
    return machine == EM_AARCH64 || (machine == EM_X86_64 && instructions_available());
}

bool code_can_format(uint16_t machine)
{
    return machine == EM_AARCH64 ? arm64_text_available() : code_can_decode(machine);
}

bool code_format(const struct elf_image *image, uint64_t address, enum syntax syntax,
                 struct instruction *instruction, struct output *out)
{
    struct bytes code = elf_image_bytes_at(image, address);
    if (image->header.e_machine != EM_AARCH64)
        return image->header.e_machine == EM_X86_64 &&
               instruction_format(code, address, syntax, instruction, out);
    return arm64_examine(code, address, instruction, &(struct instruction_effects){0}) &&
           arm64_format(load_u32(code.data, BYTE_ORDER == BIG_ENDIAN), address, out);
}

void code_add_range(function_code *code, const struct elf_image *image, uint64_t start, uint64_t end)
{
    if (!code_can_decode(image->header.e_machine) || end - start > LARGEST_FUNCTION)
        return;
    __auto_type examine = image->header.e_machine == EM_AARCH64 ? arm64_examine : instruction_examine;
    struct cursor bytes = cursor_over(elf_image_bytes_at(image, start), false);
    for (struct step step = {.address = start}; step.address < end; step.address += step.instruction.size) {
        if (!examine((struct bytes){.data = bytes.at, .size = cursor_left(&bytes)}, step.address,
                     &step.instruction, &step.effects))
            return;
        vector_push(code, step);
        cursor_bytes(&bytes, step.instruction.size);
    }
}

struct memory_operand code_memory_at(const struct elf_image *image, uint64_t address)
{
    AUTO_VECTOR function_code code = {0};
    code_add_range(&code, image, address, address + 1);
    return code.count ? code.items->effects.memory : (struct memory_operand){0};
}

struct step *code_step_at(const function_code *code, uint64_t address)
{
    struct step *step = vector_floor(code, address, address);
    return step && step->address == address ? step : NULL;
}

struct step *code_jump_target(const function_code *code, const struct step *step)
{
    bool jumps = step->instruction.flow == FLOW_JUMP || step->instruction.flow == FLOW_CONDITIONAL;
    return jumps ? code_step_at(code, step->instruction.target) : NULL;
}

static bool falls_through(const struct step *step)
{
    enum flow flow = step->instruction.flow;
    bool is_padding = step->effects.effect == EFFECT_NOTHING && !step->fallen_into && !step->jumped_to;
    return !is_padding && !step->effects.traps && flow != FLOW_JUMP && flow != FLOW_INDIRECT_JUMP &&
           flow != FLOW_RETURN;
}

void code_finish(function_code *code)
{
    vector_sort_by_key(code, address);
    vector_each(step, code) {
        struct step *target = code_jump_target(code, step);
        if (target)
            target->jumped_to = true;
    }
    /*
     * A function may begin with no-ops that a tracer can patch. They run, so they must not count as padding.
     */
    if (code->count)
        code->items[0].jumped_to = true;
    for (size_t i = 1; i < code->count; i++) {
        const struct step *before = &code->items[i - 1];
        code->items[i].fallen_into =
            falls_through(before) && before->address + before->instruction.size == code->items[i].address;
    }
}
