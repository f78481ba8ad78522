#include "binary/types/access_plan.h"

/*
 * How many instructions a plan looks at in each direction. The value was chosen by judgement, not measured.
 */
enum { REACH = 24 };

/* The value of each register at some instruction, in terms of the sampled registers. */
struct register_file {
    struct linear values[GENERAL_REGISTERS + 1];
};

/* Returns sum + part * factor. The result is unknown if it would need a third register. */
static struct linear add_scaled(struct linear sum, struct linear part, uint64_t factor)
{
    sum.known &= part.known;
    sum.constant += part.constant * factor;
    for (size_t term = 0; term < 2; term++) {
        if (!part.factors[term])
            continue;
        size_t slot = sum.factors[0] && sum.registers[0] != part.registers[term];
        sum.known &= !sum.factors[slot] || sum.registers[slot] == part.registers[term];
        sum.registers[slot] = part.registers[term];
        sum.factors[slot] += part.factors[term] * factor;
    }
    return sum;
}

/* The result is known only for a register that has not changed since the sample. */
static struct linear lower_half(struct linear value)
{
    value.known &= !value.constant && value.factors[0] == 1 && !value.factors[1];
    value.registers[0] |= LOWER_HALF;
    return value;
}

static struct linear address_of(const struct memory_operand *memory, const struct register_file *file)
{
    struct linear sum = {.constant = (uint64_t)memory->displacement, .known = !memory->opaque};
    if (memory->base != NO_REGISTER)
        sum = add_scaled(sum, file->values[memory->base], 1);
    if (memory->index == NO_REGISTER)
        return sum;
    struct linear index = file->values[memory->index];
    return add_scaled(sum, memory->narrow_index ? lower_half(index) : index, memory->scale);
}

static void forget_written(const struct step *step, struct register_file *file)
{
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        file->values[i].known &= !(step->effects.written >> i & 1);
}

/* Turns the registers before an instruction into those after it. */
static void run_forward(const struct step *step, struct register_file *file)
{
    const struct instruction_effects *effects = &step->effects;
    struct linear result = {0};
    if (effects->effect == EFFECT_SUM)
        result = address_of(&effects->memory, file);
    else if (effects->effect == EFFECT_MULTIPLY && effects->source != NO_REGISTER)
        result = add_scaled((struct linear){.known = true}, file->values[effects->source],
                            (uint64_t)(int64_t)effects->factor);
    forget_written(step, file);
    if (effects->base_step)
        file->values[effects->memory.base].constant += (uint64_t)effects->base_step;
    bool is_small_constant = !result.factors[0] && result.constant <= INT32_MAX;
    if (result.known && (!effects->narrow || is_small_constant))
        file->values[effects->target] = result;
}

/*
 * Turns the registers after an instruction into those before it. Only moves and additions of a constant can
 * be undone.
 */
static void run_backward(const struct step *step, struct register_file *file)
{
    const struct instruction_effects *effects = &step->effects;
    const struct memory_operand *sum = &effects->memory;
    bool can_undo = effects->effect == EFFECT_SUM && !effects->narrow && sum->base < GENERAL_REGISTERS &&
                    sum->index == NO_REGISTER;
    struct linear result = can_undo ? file->values[effects->target] : (struct linear){0};
    forget_written(step, file);
    if (effects->base_step)
        file->values[sum->base].constant -= (uint64_t)effects->base_step;
    result.constant -= (uint64_t)sum->displacement;
    if (result.known && !file->values[sum->base].known)
        file->values[sum->base] = result;
}

static struct planned_access access_of(const struct step *step, const struct step *sampled,
                                       const struct register_file *file)
{
    const struct memory_operand *memory = &step->effects.memory;
    return (struct planned_access){.address = address_of(memory, file),
                                   .distance = (int32_t)(step->address - sampled->address),
                                   .size = memory->opaque ? 0 : memory->size,
                                   .reads = memory->reads,
                                   .writes = memory->writes,
                                   .base = memory->base};
}

static bool stays_in_function(const struct step *step)
{
    return step->instruction.flow == FLOW_ON || step->instruction.flow == FLOW_CONDITIONAL;
}

static bool certainly_follows_previous(const struct step *step)
{
    return step->fallen_into && !step->jumped_to && stays_in_function(step - 1);
}

/*
 * Sets files[n] to the registers as they were n instructions before the sampled one. Returns how many of
 * those instructions certainly ran.
 */
static size_t look_back(const struct step *sampled, struct register_file *files)
{
    size_t count = 0;
    for (; count < REACH && certainly_follows_previous(sampled - count); count++) {
        files[count + 1] = files[count];
        run_backward(sampled - count - 1, &files[count + 1]);
    }
    /* A value that a later instruction overwrote can often be recomputed from earlier ones. */
    for (size_t back = count; back > 1; back--) {
        struct register_file after = files[back];
        run_forward(sampled - back, &after);
        for (size_t i = 0; i < GENERAL_REGISTERS; i++)
            if (!files[back - 1].values[i].known)
                files[back - 1].values[i] = after.values[i];
    }
    return count;
}

static void add_if_known(struct access_plan *plan, struct planned_access access)
{
    if (access.size && access.address.known)
        plan->nearby[plan->count++] = access;
}

static const struct access_plan *make_plan(const function_code *code, const struct step *sampled,
                                           struct arena *arena)
{
    struct register_file files[REACH + 1];
    for (unsigned i = 0; i <= GENERAL_REGISTERS; i++)
        files[0].values[i] = (struct linear){.constant = 0, .factors = {1}, .registers = {i}, .known = true};
    AUTO_FREE struct access_plan *plan = memory_new(1, sizeof *plan + 2 * REACH * sizeof *plan->nearby);
    size_t certain = look_back(sampled, files);
    for (size_t back = 1; back <= certain; back++)
        add_if_known(plan, access_of(sampled - back, sampled, &files[back]));
    plan->previous_ran = certain;
    plan->current = access_of(sampled, sampled, files);
    if (sampled->fallen_into && stays_in_function(sampled - 1)) {
        if (!certain) {
            files[1] = files[0];
            run_backward(sampled - 1, &files[1]);
        }
        plan->previous = access_of(sampled - 1, sampled, &files[1]);
    }
    for (const struct step *step = sampled; step < sampled + REACH; step++) {
        add_if_known(plan, access_of(step, sampled, files));
        if (step->instruction.flow != FLOW_ON || step == vector_last(code))
            break;
        run_forward(step, files);
    }
    return arena_copy(arena, plan, sizeof *plan + plan->count * sizeof *plan->nearby);
}

static const function_code *function_around(struct planner *planner, struct binary *binary, uint64_t address)
{
    const struct symbol *function = binary_function_at(binary, address);
    if (!function)
        return NULL;
    struct map_entry *entry = map_put(&planner->functions, (uintptr_t)binary, function->start);
    if (!entry->pointer) {
        entry->pointer = NEW(function_code);
        code_add_range(entry->pointer, binary_image(binary), function->start,
                       function->start + function->size);
        code_finish(entry->pointer);
    }
    return entry->pointer;
}

const struct access_plan *planner_plan(struct planner *planner, struct binary *binary, uint64_t address)
{
    static const struct access_plan none;
    struct map_entry *entry = map_put(&planner->plans, (uintptr_t)binary, address);
    if (!entry->pointer) {
        const function_code *code = function_around(planner, binary, address);
        const struct step *sampled = code ? code_step_at(code, address) : NULL;
        entry->pointer = (void *)(sampled ? make_plan(code, sampled, &planner->arena) : &none);
    }
    return entry->pointer == &none ? NULL : entry->pointer;
}

void planner_free(struct planner *planner)
{
    map_each(entry, &planner->functions) {
        vector_free((function_code *)entry->pointer);
        free(entry->pointer);
    }
    map_free(&planner->functions);
    map_free(&planner->plans);
    arena_free(&planner->arena);
}
