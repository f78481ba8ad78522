#include "binary/frames/frame_values.h"

enum { FRAME_RECORD_OFFSET = ENTRY_OFFSET - X86_WORD };
/* These one-byte instructions move the stack pointer, and have no `enum effect` of their own. */
enum { OPCODE_PUSHF = 0x9c, OPCODE_POPF = 0x9d, OPCODE_LEAVE = 0xc9 };

/* The System V ABI preserves rbp, rbx and r12 to r15. */
const uint8_t preserved_registers[PRESERVED_REGISTERS] = {REGISTER_RBP, 3, 12, 13, 14, 15};

/* NULL for a register that calls do not preserve. */
static int32_t *slot_of(struct frame_values *values, unsigned number)
{
    for (size_t i = 0; i < PRESERVED_REGISTERS; i++)
        if (preserved_registers[i] == number)
            return &values->slots[i];
    return NULL;
}

struct frame_values frame_values_at_entry(void)
{
    struct frame_values values = {0};
    for (unsigned i = 0; i < X86_REGISTERS; i++)
        values.registers[i] = slot_of(&values, i) ? VALUE_OF_CALLER : VALUE_UNKNOWN;
    values.registers[REGISTER_RSP] = ENTRY_OFFSET;
    return values;
}

static int32_t add_to_offset(int32_t value, int64_t added)
{
    int32_t sum;
    bool fits = value_is_offset(value) && !__builtin_add_overflow(value, added, &sum);
    /* The upper half of the range is left free, so that every offset can be negated. */
    return fits && sum >= LOWEST_OFFSET && sum <= INT32_MAX / 2 ? sum : VALUE_UNKNOWN;
}

static int32_t address_of(const struct frame_values *values, const struct memory_operand *memory)
{
    if (memory->base >= X86_REGISTERS || memory->index != NO_REGISTER || memory->opaque)
        return VALUE_UNKNOWN;
    return add_to_offset(values->registers[memory->base], memory->displacement);
}

static int32_t sum_of(const struct frame_values *values, const struct instruction_effects *effects)
{
    const struct memory_operand *sum = &effects->memory;
    if (sum->base == NO_REGISTER && sum->index == NO_REGISTER && !sum->displacement)
        return VALUE_ZERO;
    return effects->narrow ? VALUE_UNKNOWN : address_of(values, sum);
}

static void store(struct frame_values *values, unsigned source, int32_t address)
{
    int32_t *slot = source < X86_REGISTERS ? slot_of(values, source) : NULL;
    if (slot && !*slot && values->registers[source] == VALUE_OF_CALLER && value_is_offset(address) &&
        address < ENTRY_OFFSET)
        *slot = address;
}

static void load(struct frame_values *values, unsigned target, int32_t address)
{
    if (target >= X86_REGISTERS)
        return;
    int32_t *slot = slot_of(values, target);
    bool restores = slot && *slot && *slot == address;
    values->registers[target] = restores ? VALUE_OF_CALLER : VALUE_UNKNOWN;
    if (restores)
        *slot = 0;
}

static void push(struct frame_values *values, unsigned source)
{
    values->registers[REGISTER_RSP] = add_to_offset(values->registers[REGISTER_RSP], -X86_WORD);
    store(values, source, values->registers[REGISTER_RSP]);
}

static void pop(struct frame_values *values, unsigned target)
{
    int32_t address = values->registers[REGISTER_RSP];
    values->registers[REGISTER_RSP] = add_to_offset(address, X86_WORD);
    load(values, target, address);
}

void frame_values_lose_scratch(struct frame_values *values)
{
    for (unsigned i = 0; i < X86_REGISTERS; i++)
        if (i != REGISTER_RSP && !slot_of(values, i))
            values->registers[i] = VALUE_UNKNOWN;
}

static void call(struct frame_values *values, const struct step *step)
{
    /* A call of the next instruction only pushes that instruction's address. */
    if (step->instruction.target == step->address + step->instruction.size)
        push(values, NO_REGISTER);
    else
        frame_values_lose_scratch(values);
}

void frame_values_apply(struct frame_values *values, const struct step *step, const uint8_t *bytes)
{
    const struct instruction_effects *effects = &step->effects;
    if (step_is_call(step)) {
        call(values, step);
    } else if (effects->effect == EFFECT_PUSH || bytes[0] == OPCODE_PUSHF) {
        push(values, effects->source);
    } else if (effects->effect == EFFECT_POP || bytes[0] == OPCODE_POPF) {
        pop(values, effects->target);
    } else if (bytes[0] == OPCODE_LEAVE) {
        values->registers[REGISTER_RSP] = add_to_offset(values->registers[REGISTER_RBP], 0);
        pop(values, REGISTER_RBP);
    } else if (effects->effect == EFFECT_STORE) {
        store(values, effects->source, address_of(values, &effects->memory));
    } else if (effects->effect == EFFECT_LOAD) {
        load(values, effects->target, address_of(values, &effects->memory));
    } else if (effects->effect == EFFECT_SUM && effects->target < X86_REGISTERS) {
        values->registers[effects->target] = sum_of(values, effects);
    } else {
        for (uint32_t written = effects->written; written; written &= written - 1)
            values->registers[__builtin_ctz(written) % X86_REGISTERS] = VALUE_UNKNOWN;
    }
}

static bool keep_equal(int32_t *values, const int32_t *others, size_t count, int32_t otherwise)
{
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        if (values[i] != others[i] && values[i] != otherwise) {
            values[i] = otherwise;
            has_changed = true;
        }
    }
    return has_changed;
}

bool frame_values_merge(struct frame_values *values, const struct frame_values *other)
{
    bool has_changed = keep_equal(values->registers, other->registers, X86_REGISTERS, VALUE_UNKNOWN);
    return keep_equal(values->slots, other->slots, PRESERVED_REGISTERS, 0) || has_changed;
}

bool frame_values_have_record(const struct frame_values *values)
{
    return values->registers[REGISTER_RBP] == FRAME_RECORD_OFFSET &&
           values->slots[PRESERVED_RBP] == FRAME_RECORD_OFFSET;
}

bool frame_values_mark_root(const struct frame_values *values)
{
    return values->registers[REGISTER_RBP] == VALUE_ZERO && !values->slots[PRESERVED_RBP];
}

/*
 * rbp is preferred if it points at a frame record, because it stays right even if a callee pops its own
 * arguments, as V8's do.
 */
static uint16_t choose_base_register(const struct frame_values *values)
{
    if (frame_values_have_record(values))
        return REGISTER_RBP;
    if (value_is_offset(values->registers[REGISTER_RSP]))
        return REGISTER_RSP;
    for (unsigned i = 0; i < X86_REGISTERS; i++)
        if (value_is_offset(values->registers[i]))
            return (uint16_t)i;
    return NO_REGISTER;
}

struct frame_layout frame_values_layout(const struct frame_values *values)
{
    int32_t stack_pointer = values->registers[REGISTER_RSP];
    struct frame_layout layout = {.height = value_is_offset(stack_pointer) ? -stack_pointer : 0,
                                  .base_register = choose_base_register(values),
                                  .has_frame_record = frame_values_have_record(values)};
    if (layout.base_register != NO_REGISTER)
        layout.base_offset = -values->registers[layout.base_register];
    for (size_t i = 0; i < PRESERVED_REGISTERS; i++) {
        bool is_unchanged = values->registers[preserved_registers[i]] == VALUE_OF_CALLER;
        layout.slots[i] = is_unchanged ? SLOT_UNCHANGED : SLOT_LOST;
        layout.slots[i] = values->slots[i] ?: layout.slots[i];
    }
    return layout;
}
