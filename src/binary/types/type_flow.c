#include "binary/types/type_flow.h"

#include "base/sort.h"
#include "binary/code.h"
#include "binary/types/locals.h"
#include "binary/types/multiples.h"
#include "binary/types/typed_value.h"

enum {
    MOST_SLOTS = 24,  /* how many stack slots are followed at once */
    MOST_PASSES = 32, /* If the analysis has not converged by then, its states are not used. */
    /*
     * The offset given to a realigned stack pointer. It is far from all real offsets, so no slot is confused.
     */
    REALIGNED_FRAME = -(1 << 30),
    RESULT_REGISTER = 0, /* rax and x0 */
    /* A smaller displacement is an offset, not an address: by default, Linux maps nothing below it. */
    LOWEST_STATIC = 0x10000,
};

struct slot {
    int64_t offset;
    struct value value;
};

struct state {
    struct value registers[GENERAL_REGISTERS];
    struct multiples multiples; /* within one basic block */
    uint32_t slot_count;
    struct slot slots[MOST_SLOTS];
};

/* The analysis of one instruction. Only the first of each basic block has a state. */
struct point {
    struct state *state;
    u32_vector locals; /* the variables that are declared to be in a register here */
    bool pending;      /* The state has changed, so the block must be run again. */
};

/* The analysis of one function. */
struct function_analysis {
    struct type_table *table;
    const struct unwind_machine *machine;
    function_code code;
    struct locals locals;
    u32_vector locals_in_memory;
    struct point *points;
    bool converged; /* The states have converged. */
    struct arena arena;
};

static struct point *point_of(const struct function_analysis *function, const struct step *step)
{
    return &function->points[step - function->code.items];
}

static bool starts_block(const struct step *step)
{
    return step->jumped_to || !step->fallen_into;
}

static struct value frame_value(int64_t offset)
{
    return (struct value){.offset = offset, .kind = VALUE_FRAME};
}

static struct value number_value(int64_t number)
{
    return (struct value){.offset = number, .kind = VALUE_NUMBER};
}

static struct value register_value(const struct state *state, uint8_t number)
{
    return number < GENERAL_REGISTERS ? state->registers[number] : (struct value){0};
}

/* A product has a stride only if one of its factors is a constant. */
static struct value product_of(struct value first, struct value second)
{
    if (first.kind == VALUE_NUMBER && !first.stride)
        SWAP(first, second);
    bool has_constant = second.kind == VALUE_NUMBER && !second.stride;
    return has_constant ? value_multiply(first, second.offset) : (struct value){0};
}

static struct value pointer_from(struct type_table *table, struct type *type, uint64_t offset)
{
    struct type *pointer = type_pointer_at(type, offset);
    struct type *target = pointer ? type_target(table, pointer) : NULL;
    return (struct value){.type = target, .kind = target ? VALUE_POINTER : VALUE_UNKNOWN};
}

static struct value address_of(const struct function_analysis *function, const struct state *state,
                               const struct memory_operand *memory)
{
    const struct elf_image *image = binary_image(function->table->binary);
    bool is_static = memory->base == REGISTER_LOAD_BIAS ||
                     (image->header.e_type == ET_EXEC && llabs(memory->displacement | 1) >= LOWEST_STATIC &&
                      binary_variable_at(function->table->binary, (uint64_t)memory->displacement));
    struct value sum = {.offset = memory->displacement, .kind = is_static ? VALUE_STATIC : VALUE_NUMBER};
    if (memory->opaque)
        return (struct value){0};
    if (memory->base < GENERAL_REGISTERS && memory->base == memory->index)
        return value_add(sum, value_multiply(state->registers[memory->base], memory->scale + 1));
    if (memory->index != NO_REGISTER)
        sum = value_add(sum, value_multiply(state->registers[memory->index], memory->scale));
    return memory->base < GENERAL_REGISTERS ? value_add(sum, state->registers[memory->base]) : sum;
}

static struct typed_access static_access(struct type_table *table, struct value address)
{
    struct typed_variable variable = type_table_variable_at(table, (uint64_t)address.offset);
    uint64_t offset = (uint64_t)address.offset - variable.address;
    if (!variable.type || (address.stride && !type_array_stride(variable.type, offset, address.stride)))
        return (struct typed_access){0};
    return (struct typed_access){
        .type = variable.type, .offset = offset, .variable = variable.name, .indexed = address.stride};
}

/* Finds the variable at a stack address. If several share that place, their types must agree. */
static struct typed_access frame_access(const struct function_analysis *function, const struct state *state,
                                        const struct step *step, struct value address)
{
    struct typed_access found = {0};
    vector_each(index, &function->locals_in_memory) {
        const struct local *local = &function->locals.list.items[*index];
        if (step->address < local->start || step->address >= local->end)
            continue;
        struct value base = local->base == BASE_CALL_FRAME ? frame_value(0) : state->registers[local->base];
        uint64_t offset = (uint64_t)address.offset - (uint64_t)base.offset - (uint64_t)local->offset;
        if (base.kind != VALUE_FRAME || offset >= local->type->size ||
            (address.stride && !type_array_stride(local->type, offset, address.stride)))
            continue;
        if (found.type && !type_same(found.type, local->type))
            return (struct typed_access){0};
        found = (struct typed_access){.type = local->type, .offset = offset, .indexed = address.stride};
    }
    return found;
}

static struct typed_access access_at(const struct function_analysis *function, const struct state *state,
                                     const struct step *step, struct value address)
{
    switch (address.kind) {
    case VALUE_POINTER:
        return value_access(address);
    case VALUE_STATIC:
        return static_access(function->table, address);
    case VALUE_FRAME:
        return frame_access(function, state, step, address);
    default:
        return (struct typed_access){0};
    }
}

static struct value slot_value(const struct state *state, int64_t offset)
{
    for (size_t i = 0; i < state->slot_count; i++)
        if (state->slots[i].offset == offset)
            return state->slots[i].value;
    return (struct value){0};
}

static struct value load(const struct function_analysis *function, const struct state *state,
                         const struct step *step, struct value address)
{
    struct typed_access access = access_at(function, state, step, address);
    struct value declared = pointer_from(function->table, access.type, access.offset);
    if (address.kind != VALUE_FRAME || address.stride)
        return declared;
    struct value spilled = slot_value(state, address.offset);
    return declared.kind ? value_refine(spilled, declared) : spilled;
}

static void store(struct state *state, struct value address, uint64_t size, struct value value)
{
    if (address.kind != VALUE_FRAME || address.stride)
        return;
    for (size_t i = state->slot_count; i--;)
        if ((uint64_t)state->slots[i].offset - (uint64_t)address.offset + 7 < size + 7)
            state->slots[i] = state->slots[--state->slot_count];
    if (value.kind > VALUE_NUMBER && state->slot_count < MOST_SLOTS)
        state->slots[state->slot_count++] = (struct slot){.offset = address.offset, .value = value};
}

static struct type *result_of_call(const struct function_analysis *function, const struct state *state,
                                   const struct step *step)
{
    struct type_table *table = function->table;
    struct type *result =
        map_get_pointer(&function->locals.results, step->address + step->instruction.size, 0);
    Dwarf_Die callee;
    if (result)
        return result;
    if (step->instruction.flow == FLOW_CALL)
        return debug_info_function_at(table->info, table->handle->dwarf, step->instruction.target, &callee)
                   ? type_of_entry(table, &callee)
                   : NULL;
    struct value target =
        step->effects.target != NO_REGISTER
            ? state->registers[step->effects.target]
            : load(function, state, step, address_of(function, state, &step->effects.memory));
    return target.type && target.type->kind == TYPE_FUNCTION ? type_target(table, target.type) : NULL;
}

static void run_call(const struct function_analysis *function, struct state *state, const struct step *step)
{
    struct type *result = result_of_call(function, state, step);
    for (size_t i = 0; i < GENERAL_REGISTERS; i++) {
        if (i == function->machine->stack_pointer || function->machine->preserved >> i & 1)
            continue;
        /* The callee may write to a slot whose address it was given. */
        store(state, state->registers[i], 8, (struct value){0});
        state->registers[i] = (struct value){0};
    }
    if (result && result->size == 8)
        state->registers[RESULT_REGISTER] = pointer_from(function->table, result, 0);
}

static struct value result_of(const struct function_analysis *function, const struct state *state,
                              const struct step *step)
{
    const struct instruction_effects *effects = &step->effects;
    struct value source = register_value(state, effects->source);
    switch (effects->effect) {
    case EFFECT_SUM:
        return address_of(function, state, &effects->memory);
    case EFFECT_MULTIPLY:
        return value_multiply(source, effects->factor);
    case EFFECT_MULTIPLY_ADD:
        return value_add(effects->memory.base == NO_REGISTER ? number_value(0)
                                                             : state->registers[effects->memory.base],
                         product_of(source, register_value(state, effects->memory.index)));
    case EFFECT_SELECT:
        return value_merge(state->registers[effects->target], source);
    case EFFECT_LOAD:
        return load(function, state, step, address_of(function, state, &effects->memory));
    case EFFECT_ADD_LOAD:
        return value_add(state->registers[effects->target],
                         load(function, state, step, address_of(function, state, &effects->memory)));
    case EFFECT_STORE:
    case EFFECT_PUSH:
        return source;
    case EFFECT_POP:
        return slot_value(state, state->registers[function->machine->stack_pointer].offset);
    default:
        return (struct value){0};
    }
}

/* Runs the second half of arm64's ldp or stp. Returns what ldp loads. */
static struct value move_second_register(const struct function_analysis *function, struct state *state,
                                         const struct step *step)
{
    const struct instruction_effects *effects = &step->effects;
    struct value address = value_add(address_of(function, state, &effects->memory), number_value(8));
    if (effects->effect == EFFECT_LOAD)
        return load(function, state, step, address);
    store(state, address, 8, state->registers[effects->second]);
    return (struct value){0};
}

/* Unoptimised Rust declares an argument only in its stack slot, but goes on using the register. */
static void learn_from_spill(const struct function_analysis *function, struct state *state,
                             const struct step *step)
{
    struct value *source = &state->registers[step->effects.source];
    struct value address = address_of(function, state, &step->effects.memory);
    if (source->kind != VALUE_UNKNOWN || address.kind != VALUE_FRAME)
        return;
    struct typed_access slot = frame_access(function, state, step, address);
    *source = pointer_from(function->table, slot.type, slot.offset);
}

static void run_step(const struct function_analysis *function, struct state *state, const struct step *step)
{
    const struct instruction_effects *effects = &step->effects;
    uint32_t factor = multiples_run(&state->multiples, step);
    if (step_is_call(step)) {
        run_call(function, state, step);
        return;
    }
    if (effects->effect == EFFECT_STORE && effects->source != NO_REGISTER)
        learn_from_spill(function, state, step);
    struct value *stack_pointer = &state->registers[function->machine->stack_pointer];
    struct value result = result_of(function, state, step), stack = *stack_pointer;
    if ((effects->narrow && result.kind > VALUE_STATIC) ||
        (result.kind == VALUE_NUMBER && result.stride == 1))
        result = (struct value){0};
    if (factor > 1 &&
        (result.kind == VALUE_UNKNOWN || (result.kind == VALUE_NUMBER && result.stride % factor)))
        result = value_multiply((struct value){0}, factor);
    if (effects->memory.writes)
        store(state, address_of(function, state, &effects->memory), effects->memory.size, result);
    struct value second =
        effects->has_second ? move_second_register(function, state, step) : (struct value){0};
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        if (effects->written >> i & 1)
            state->registers[i] = i == effects->target ? result : second;
    if (effects->base_step)
        state->registers[effects->memory.base] =
            value_add(state->registers[effects->memory.base], number_value(effects->base_step));
    if (effects->effect == EFFECT_PUSH || effects->effect == EFFECT_POP)
        *stack_pointer = value_add(stack, number_value(effects->effect == EFFECT_POP ? 8 : -8));
    else if (effects->written >> function->machine->stack_pointer & 1 && effects->effect == EFFECT_OTHER)
        *stack_pointer = frame_value(REALIGNED_FRAME);
    if (effects->effect == EFFECT_PUSH)
        store(state, *stack_pointer, 8, result);
}

static void declare_locals(const struct function_analysis *function, struct state *state,
                           const struct step *step)
{
    vector_each(index, &point_of(function, step)->locals) {
        const struct local *local = &function->locals.list.items[*index];
        struct value *value = &state->registers[local->base];
        *value = value_refine(
            *value, (struct value){.type = local->type, .offset = local->offset, .kind = VALUE_POINTER});
    }
}

static bool merge_value(struct value *known, struct value arriving)
{
    struct value before = *known;
    *known = value_merge(before, arriving);
    return !value_equal(before, *known);
}

/* Merges the state of one incoming path into the block that starts at `step`. */
static void merge_into_block(struct function_analysis *function, const struct step *step,
                             const struct state *state)
{
    struct point *point = point_of(function, step);
    struct state *known = point->state;
    if (!known) {
        point->state = arena_copy(&function->arena, state, sizeof *state);
        point->state->multiples = (struct multiples){0};
        point->pending = true;
        return;
    }
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        point->pending |= merge_value(&known->registers[i], state->registers[i]);
    for (size_t i = known->slot_count; i--;) {
        point->pending |= merge_value(&known->slots[i].value, slot_value(state, known->slots[i].offset));
        if (!known->slots[i].value.kind)
            known->slots[i] = known->slots[--known->slot_count];
    }
}

static void run_block(struct function_analysis *function, const struct step *step)
{
    struct state state = *point_of(function, step)->state;
    point_of(function, step)->pending = false;
    do {
        declare_locals(function, &state, step);
        run_step(function, &state, step);
        const struct step *target = code_jump_target(&function->code, step);
        if (target)
            merge_into_block(function, target, &state);
        if (step++ == vector_last(&function->code))
            return;
    } while (!starts_block(step));
    if (step->fallen_into)
        merge_into_block(function, step, &state);
}

/*
 * Starts a path at the entry, a case of a switch or a landing pad. Only the frame's address is known there.
 */
static void enter(struct function_analysis *function, const struct step *step)
{
    const struct unwind_rule *rule =
        binary_unwind_rule(function->table->binary, step->address, &function->arena);
    struct state state = {0};
    if (rule && rule->kind == RULE_NORMAL && !rule->frame_expression &&
        rule->base_register < GENERAL_REGISTERS)
        state.registers[rule->base_register] = frame_value(-(int64_t)rule->base_offset);
    merge_into_block(function, step, &state);
}

static void run_until_converged(struct function_analysis *function, uint64_t entry_address)
{
    vector_each(step, &function->code)
        if (step->address == entry_address ||
            (!step->fallen_into && !step->jumped_to && step->effects.effect != EFFECT_NOTHING))
            enter(function, step);
    for (size_t pass = 0; pass < MOST_PASSES && !function->converged; pass++) {
        function->converged = true;
        vector_each(step, &function->code) {
            if (!point_of(function, step)->pending)
                continue;
            function->converged = false;
            run_block(function, step);
        }
    }
}

/*
 * A variable's type is applied where its range begins, and again wherever paths join or its register may
 * change.
 */
static void distribute_locals(struct function_analysis *function)
{
    for (uint32_t index = 0; index < function->locals.list.count; index++) {
        const struct local *local = &function->locals.list.items[index];
        if (local->in_memory) {
            vector_push(&function->locals_in_memory, index);
            continue;
        }
        const struct step *first = code_step_at(&function->code, local->start);
        for (const struct step *step = first;
             step && step <= vector_last(&function->code) && step->address < local->end; step++)
            if (step == first || starts_block(step) || step_is_call(step - 1) ||
                step[-1].effects.written >> local->base & 1)
                vector_push(&point_of(function, step)->locals, index);
    }
}

static struct function_analysis *follow_function(struct type_table *table, Dwarf_Die *entry)
{
    struct function_analysis *function = NEW(struct function_analysis);
    function->table = table;
    function->machine = unwind_machine_of(binary_image(table->binary));
    Dwarf_Addr base, start, end, entry_address = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        entry_address = entry_address ?: start;
        code_add_range(&function->code, binary_image(table->binary), start, end);
    }
    code_finish(&function->code);
    function->points = memory_new(function->code.count + 1, sizeof *function->points);
    type_table_scan_unit(table, entry);
    locals_read(&function->locals, table, entry, entry_address);
    distribute_locals(function);
    run_until_converged(function, entry_address);
    return function;
}

/* Sets the state just before the instruction at `address`, and returns its step; or NULL. */
static const struct step *replay_to(struct type_flow *flow, uint64_t address,
                                    const struct function_analysis **found, struct state *state)
{
    Dwarf_Die entry;
    if (!flow->usable || !unwind_machine_of(binary_image(flow->table.binary)) ||
        !debug_info_function_at(flow->table.info, flow->table.handle->dwarf, address, &entry))
        return NULL;
    struct map_entry *known = map_put(&flow->functions, (uintptr_t)entry.addr, 0);
    const struct function_analysis *function = *found = known->pointer =
        known->pointer ?: follow_function(&flow->table, &entry);
    const struct step *wanted = code_step_at(&function->code, address), *step = wanted;
    if (!wanted)
        return NULL;
    while (!starts_block(step))
        step--;
    const struct state *first = point_of(function, step)->state;
    *state = first && function->converged ? *first : (struct state){0};
    for (declare_locals(function, state, step); step < wanted; declare_locals(function, state, ++step))
        run_step(function, state, step);
    return wanted;
}

struct typed_access type_flow_access(struct type_flow *flow, uint64_t address)
{
    const struct function_analysis *function;
    struct state state;
    const struct step *step = replay_to(flow, address, &function, &state);
    if (!step || !step->effects.memory.size)
        return (struct typed_access){0};
    return access_at(function, &state, step, address_of(function, &state, &step->effects.memory));
}

struct typed_access type_flow_register(struct type_flow *flow, uint64_t address, unsigned number)
{
    const struct function_analysis *function;
    struct state state;
    const struct step *step = replay_to(flow, address, &function, &state);
    return step ? access_at(function, &state, step, state.registers[number]) : (struct typed_access){0};
}

struct typed_access type_flow_static(struct type_flow *flow, uint64_t address)
{
    return flow->usable ? static_access(&flow->table, (struct value){.offset = (int64_t)address})
                        : (struct typed_access){0};
}

struct type_flow *type_flow_open(struct binary *binary)
{
    struct type_flow *flow = NEW(struct type_flow);
    flow->usable = type_table_open(&flow->table, binary);
    return flow;
}

void type_flow_close(struct type_flow *flow)
{
    map_each(entry, &flow->functions) {
        struct function_analysis *function = entry->pointer;
        for (size_t i = 0; i < function->code.count; i++)
            vector_free(&function->points[i].locals);
        free(function->points);
        vector_free(&function->code);
        vector_free(&function->locals_in_memory);
        locals_free(&function->locals);
        arena_free(&function->arena);
        free(function);
    }
    map_free(&flow->functions);
    type_table_close(&flow->table);
    free(flow);
}
