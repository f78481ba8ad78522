#include "model/stacks/expression.h"

#include <dwarf.h>

enum { DEEPEST_EXPRESSION = 16 };

struct evaluation {
    const struct frame_state *state;
    uint64_t values[DEEPEST_EXPRESSION];
    size_t count;
    bool failed;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->count < DEEPEST_EXPRESSION)
        evaluation->values[evaluation->count++] = value;
    else
        evaluation->failed = true;
}

static uint64_t pop(struct evaluation *evaluation)
{
    evaluation->failed |= !evaluation->count;
    return evaluation->count ? evaluation->values[--evaluation->count] : 0;
}

static void push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    const struct frame_state *state = evaluation->state;
    /* Register 16 of x86-64 is the instruction pointer, which is always known. */
    if (number < UNWIND_REGISTERS && (state->known | 1U << machine_x86_64.return_address) >> number & 1)
        push(evaluation, state->registers[number] + offset);
    else
        evaluation->failed = true;
}

static void push_memory(struct evaluation *evaluation, uint64_t address)
{
    uint64_t value = 0;
    evaluation->failed |= !frame_state_read(evaluation->state, address, &value);
    push(evaluation, value);
}

static void apply_binary(struct evaluation *evaluation, uint8_t code)
{
    uint64_t right = pop(evaluation), left = pop(evaluation);
    switch (code) {
    case DW_OP_plus:
        push(evaluation, left + right);
        break;
    case DW_OP_minus:
        push(evaluation, left - right);
        break;
    case DW_OP_mul:
        push(evaluation, left * right);
        break;
    case DW_OP_and:
        push(evaluation, left & right);
        break;
    case DW_OP_or:
        push(evaluation, left | right);
        break;
    case DW_OP_shl:
        push(evaluation, left << right % 64);
        break;
    case DW_OP_shr:
        push(evaluation, left >> right % 64);
        break;
    case DW_OP_ge:
        push(evaluation, (int64_t)left >= (int64_t)right);
        break;
    default:
        evaluation->failed = true;
    }
}

static void apply(struct evaluation *evaluation, const struct operation *operation, uint64_t frame_address)
{
    uint8_t code = operation->code;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31)
        push(evaluation, (uint64_t)(code - DW_OP_lit0));
    else if (code >= DW_OP_const1u && code <= DW_OP_consts)
        push(evaluation, operation->first);
    else if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
        push_register(evaluation, (uint64_t)(code - DW_OP_breg0), operation->first);
    else if (code == DW_OP_bregx || code == DW_OP_regx)
        push_register(evaluation, operation->first, code == DW_OP_bregx ? operation->second : 0);
    else if (code == DW_OP_call_frame_cfa)
        push(evaluation, frame_address);
    else if (code == DW_OP_plus_uconst)
        push(evaluation, pop(evaluation) + operation->first);
    else if (code == DW_OP_deref)
        push_memory(evaluation, pop(evaluation));
    else if (code == DW_OP_drop)
        pop(evaluation);
    else if (code != DW_OP_stack_value && code != DW_OP_nop)
        apply_binary(evaluation, code);
}

bool expression_evaluate(const struct expression *expression, const struct frame_state *state,
                         uint64_t frame_address, bool is_location, uint64_t *value)
{
    struct evaluation evaluation = {.state = state};
    for (size_t i = 0; i < expression->count; i++)
        apply(&evaluation, &expression->operations[i], frame_address);
    uint8_t last = expression->operations[expression->count - 1].code;
    if (is_location && last != DW_OP_stack_value && last != DW_OP_regx)
        push_memory(&evaluation, pop(&evaluation));
    *value = pop(&evaluation);
    return !evaluation.failed;
}
