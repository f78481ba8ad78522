#include "binary/types/multiples.h"

static struct multiple multiple_in(struct multiples *multiples, uint8_t name)
{
    if (name >= GENERAL_REGISTERS)
        return (struct multiple){0};
    if (!multiples->of[name].number)
        multiples->of[name] = (struct multiple){.number = ++multiples->numbers_seen, .factor = 1};
    return multiples->of[name];
}

/* first + second * scale, where either register may be NO_REGISTER. */
static struct multiple combine(struct multiples *multiples, uint8_t first, uint8_t second, int64_t scale)
{
    struct multiple a = multiple_in(multiples, first), b = multiple_in(multiples, second);
    int64_t factor = a.factor + b.factor * scale;
    bool has_one_number = first == NO_REGISTER || second == NO_REGISTER || a.number == b.number;
    if (!has_one_number || factor != (int32_t)factor)
        return (struct multiple){0};
    return (struct multiple){.number = a.number ?: b.number, .factor = (int32_t)factor};
}

uint32_t multiples_run(struct multiples *multiples, const struct step *step)
{
    const struct instruction_effects *effects = &step->effects;
    const struct memory_operand *sum = &effects->memory;
    struct multiple result = {0};
    if (effects->effect == EFFECT_SUM && !sum->displacement)
        result = combine(multiples, sum->base, sum->index, sum->scale);
    else if (effects->effect == EFFECT_MULTIPLY)
        result = combine(multiples, NO_REGISTER, effects->source, effects->factor);
    else if (effects->subtracts)
        result = combine(multiples, sum->base, sum->index, -(int64_t)sum->scale);
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        if (effects->written >> i & 1 || step_is_call(step) || (effects->base_step && i == sum->base))
            multiples->of[i] = i == effects->target ? result : (struct multiple){0};
    return result.number && result.factor ? (uint32_t)llabs(result.factor) : 1;
}
