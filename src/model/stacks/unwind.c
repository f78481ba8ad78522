#include "model/stacks/unwind.h"

#include "model/stacks/unwind_arm64.h"
#include "model/stacks/unwinding.h"
#include "model/tasks/object_file.h"

/* The instruction pointer's number among perf's registers (asm/perf_regs.h). */
enum { X86_IP = 8, ARM64_IP = 32 };

/* The DWARF number of rax. */
enum { X86_RAX = 0 };

const uint8_t x86_perf_numbers[17] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, X86_IP};
/* The perf number of each 32-bit x86 register, in DWARF's order. */
static const uint8_t i386_perf_numbers[] = {0, 2, 3, 1, 7, 6, 4, 5, X86_IP};

enum {
    SMALLEST_PAGE = 4096,
    /*
     * If an unwind table puts a frame further than this from the leaf, the frame is on another stack. The
     * value was chosen by judgement.
     */
    LARGEST_STACK = 1 << 30,
};

uint64_t unwind_register_mask(const struct unwind_machine *machine)
{
    if (machine == &machine_arm64)
        return (1ULL << (ARM64_IP + 1)) - 1;
    uint64_t mask = 0;
    for (size_t i = 0; i < COUNT_OF(x86_perf_numbers); i++)
        mask |= 1ULL << x86_perf_numbers[i];
    return mask;
}

uint64_t unwind_chain_register_mask(const struct unwind_machine *machine)
{
    return machine == &machine_arm64 ? 1ULL << machine_arm64.return_address : 0;
}

/* The two architectures differ in how many registers they have. */
static bool has_arm64_registers(const struct sample *sample)
{
    return sample->user_registers.mask >> ARM64_IP & 1;
}

uint64_t unwind_user_ip(const struct sample *sample)
{
    uint64_t ip = 0;
    sample_register(&sample->user_registers, has_arm64_registers(sample) ? ARM64_IP : X86_IP, &ip);
    return ip;
}

/* NULL if the sample cannot be unwound. */
static const struct unwind_machine *machine_of(const struct machine *machine, const struct sample *sample)
{
    const struct unwind_machine *kernel = machine->unwind_machine;
    /* A pipe or a killed recording may not name its architecture. */
    if (!machine->origin.features->arch)
        kernel = has_arm64_registers(sample) ? &machine_arm64 : &machine_x86_64;
    if (sample->user_registers.values.swapped)
        return NULL;
    if (sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_32)
        return kernel == &machine_x86_64 ? &machine_i386 : NULL;
    return sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_64 ? kernel : NULL;
}

bool unwind_is_possible(const struct machine *machine, const struct sample *sample)
{
    return machine_of(machine, sample);
}

static void load_registers(struct frame_state *state, const struct unwind_machine *machine,
                           const struct sample *sample)
{
    uint64_t values[64], mask = sample->user_registers.mask;
    size_t index = 0;
    for (uint64_t left = mask; left; left &= left - 1)
        values[__builtin_ctzll(left)] = words_at(sample->user_registers.values, index++);
    bool is_arm64 = machine == &machine_arm64, is_wide = machine != &machine_i386;
    const uint8_t *perf_numbers = is_wide ? x86_perf_numbers : i386_perf_numbers;
    unsigned count = is_arm64 ? UNWIND_REGISTERS : machine->return_address + 1U;
    for (unsigned i = 0; i < count; i++) {
        unsigned number = is_arm64 ? i : perf_numbers[i];
        if (mask >> number & 1) {
            state->registers[i] = is_wide ? values[number] : (uint32_t)values[number];
            state->known |= 1U << i;
        }
    }
    state->word_size = machine->word_size;
    state->memory.copy = sample->stack;
    state->memory.start = state->registers[machine->stack_pointer];
}

uint64_t unwind_stack_start(const struct machine *machine, const struct sample *sample)
{
    struct frame_state state = {0};
    const struct unwind_machine *unwind_machine = machine_of(machine, sample);
    if (unwind_machine)
        load_registers(&state, unwind_machine, sample);
    return state.memory.start;
}

static bool restore_by_expressions(struct frame_state *state, const struct unwind_rule *rule,
                                   uint8_t stack_pointer)
{
    const struct frame_state callee = *state;
    uint64_t frame = callee.registers[rule->base_register] + (uint64_t)(int64_t)rule->base_offset;
    if (rule->frame_expression ? !expression_evaluate(rule->frame_expression, &callee, 0, false, &frame)
                               : !(callee.known >> rule->base_register & 1))
        return false;
    state->registers[stack_pointer] = frame;
    for (const struct saved_register *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++) {
        uint64_t *value = &state->registers[saved->number];
        bool known = saved->expression
                         ? expression_evaluate(saved->expression, &callee, frame, true, value)
                         : frame_state_read(&callee, frame + (uint64_t)(int64_t)saved->offset, value);
        state->known = (state->known & ~(1U << saved->number)) | (uint32_t)known << saved->number;
    }
    return true;
}

/* `word_size` is that of the state. It is a parameter so that it can be a constant. */
ALWAYS_INLINE void restore_by_offsets(struct frame_state *state, const struct unwind_rule *rule,
                                      uint8_t stack_pointer, size_t word_size)
{
    uint64_t frame = state->registers[rule->base_register] + (uint64_t)(int64_t)rule->base_offset;
    uint32_t known = state->known;
    state->registers[stack_pointer] = frame;
    /* This is the hottest loop of a recording, so the bounds of the copy are worked out once. */
    const uint8_t *copy = state->memory.copy.data;
    uint64_t frame_offset = frame - state->memory.start,
             limit = subtract_saturating(state->memory.copy.size, word_size - 1);
    const struct saved_register *end = rule->saved + rule->saved_count;
    for (const struct saved_register *saved = rule->saved; saved < end; saved++) {
        uint64_t offset = frame_offset + (uint64_t)(int64_t)saved->offset,
                 *value = &state->registers[saved->number];
        uint32_t bit = 1U << saved->number;
        if (LIKELY(offset < limit)) {
            *value =
                word_size == sizeof *value ? load_u64(copy + offset, false) : load_u32(copy + offset, false);
            known |= bit;
        } else if (thread_memory_read_beyond(&state->memory, state->memory.start + offset, word_size,
                                             value)) {
            known |= bit;
        } else if (-offset - 1 >= SMALLEST_PAGE) {
            /*
             * The register's value is unknown. The exception is a slot just below the stack pointer: an
             * epilogue has popped it, so the register already has the caller's value.
             */
            known &= ~bit;
        }
    }
    state->known = known;
}

/* Turns the state into that of the caller. A leaf is a function that was stopped by a sample or a signal. */
ALWAYS_INLINE bool step_by_table(struct unwinding *unwinding, const struct unwind_machine *machine,
                                 struct location location, bool is_leaf, size_t word_size)
{
    const struct unwind_rule *rule = unwinding->rule;
    struct frame_state *state = &unwinding->state;
    uint64_t before = state->registers[machine->stack_pointer];
    if (UNLIKELY(rule->has_expressions)) {
        if (!restore_by_expressions(state, rule, machine->stack_pointer)) {
            unwinding->wanted_address = unwinding->frame_pointer;
            return false;
        }
    } else {
        if (UNLIKELY(!(state->known >> rule->base_register & 1)) &&
            !unwind_recover_base(unwinding, location, rule))
            return false;
        /* Only an arm64 leaf finds its return address in a register. */
        if (!is_leaf || machine != &machine_arm64)
            state->known &= ~(1U << machine->return_address);
        restore_by_offsets(state, rule, machine->stack_pointer, word_size);
    }
    if (UNLIKELY(!(state->known >> machine->return_address & 1))) {
        unwinding->wanted_address = state->registers[machine->stack_pointer];
        return false;
    }
    return state->registers[machine->stack_pointer] >= before + !is_leaf || rule->kind == RULE_SIGNAL;
}

/* Whether the outermost frame so far has no caller. */
static bool is_outermost(const struct unwinding *unwinding, struct location location, bool callee_had_no_rule)
{
    const struct frame_state *state = &unwinding->state;
    const struct unwind_machine *machine = unwinding->machine;
    if (unwinding->rule->kind == RULE_CLONE)
        return state->known >> X86_RAX & 1 && !state->registers[X86_RAX];
    if (unwinding->rule->kind != RULE_MISSING)
        return unwinding->rule->kind == RULE_ROOT || unwinding->rule->kind == RULE_COROUTINE;
    const struct frame_layout *layout =
        location.object->jit ? NULL : code_layout(unwinding->resolver, location);
    if (layout)
        return layout->is_root;
    /* A chain of frame records ends in 0. But x86-64 code without them can have 0 in that register too. */
    return machine != &machine_x86_64 && callee_had_no_rule && state->known >> machine->frame_pointer & 1 &&
           !state->registers[machine->frame_pointer];
}

/* Hand-written assembly often has a table that leaves out its pushes. The instructions then say otherwise. */
static bool table_is_contradicted(const struct unwinding *unwinding, struct location location)
{
    const struct unwind_rule *rule = unwinding->rule;
    if (unwinding->machine != &machine_x86_64 || rule->kind != RULE_NORMAL || rule->has_expressions ||
        rule->base_register != REGISTER_RSP)
        return false;
    const struct frame_layout *layout = code_layout(unwinding->resolver, location);
    return layout && layout->height != rule->base_offset;
}

/* This is unwind_walk, with parameters that can be constants. */
ALWAYS_INLINE bool walk(struct unwinding *unwinding, const struct unwind_machine *machine, uint64_t ip,
                        bool exact, size_t word_size)
{
    struct resolver *resolver = unwinding->resolver;
    struct frame_state *state = &unwinding->state;
    struct stack *stack = &resolver->stack;
    const bool arm64 = machine == &machine_arm64;
    bool callee_had_no_rule = false;
    for (;;) {
        uint64_t address = ip - !exact, signal_frame = 0;
        struct location location = resolver_locate(resolver, address, false);
        const struct unwind_rule *rule = code_rule(resolver, location, !exact);
        bool is_usual = rule->kind == RULE_NORMAL;
        if (UNLIKELY(!is_usual)) {
            bool is_unmapped = location.object->kind == OBJECT_NOWHERE || location.object->kind == OBJECT_CUT;
            if ((is_unmapped && unwinding->rule) || rule->kind == RULE_NO_CALL)
                return false;
            enum runtime_step step = location.object->jit && resolver->machine->origin.live
                                         ? runtime_unwind_frame(unwinding, ip, exact)
                                         : RUNTIME_DECLINED;
            if (step != RUNTIME_DECLINED) {
                unwinding->rule = rule;
                ip = state->registers[machine->return_address];
                exact = callee_had_no_rule = false;
                if (step == RUNTIME_FAILED)
                    return false;
                continue;
            }
            signal_frame = arm64 ? arm64_find_signal_frame(state) : 0;
            if ((rule_is_entered_without_call(rule) || signal_frame) && !exact)
                location = resolver_locate(resolver, ++address, false);
        }
        if (!unwinding_push(stack, address, location, state->registers[machine->stack_pointer]))
            return false;
        unwinding->rule = rule;
        unwinding->frame_pointer =
            state->known >> machine->frame_pointer & 1 ? state->registers[machine->frame_pointer] : 0;
        if (UNLIKELY(signal_frame)) {
            ip = arm64_leave_signal_frame(state, signal_frame);
            exact = true;
            callee_had_no_rule = false;
            continue;
        }
        if (UNLIKELY(!is_usual) && is_outermost(unwinding, location, callee_had_no_rule))
            return true;
        if (!arm64)
            state->registers[machine->return_address] = ip;
        else if (callee_had_no_rule)
            arm64_recover_stack_pointer(state, rule);
        bool has_no_rule = rule->kind == RULE_MISSING;
        struct stack_frame frame = {.location = location,
                                    .address = address,
                                    .stack_pointer = state->registers[machine->stack_pointer]};
        if (UNLIKELY(has_no_rule) ? !unwind_without_table(unwinding, frame, exact)
                                  : !step_by_table(unwinding, machine, location, exact, word_size))
            return false;
        ip = state->registers[machine->return_address];
        if (arm64)
            ip = arm64_strip_signature(resolver, ip, state->memory.start);
        if (UNLIKELY(!ip))
            return has_no_rule ? callee_had_no_rule : !table_is_contradicted(unwinding, location);
        exact = rule->kind == RULE_SIGNAL;
        callee_had_no_rule = has_no_rule;
    }
}

/*
 * Whether the stack was truncated because the copy was too short. In code without a table, the address that
 * could not be read may come from a false frame pointer, so it must be plausible.
 */
static bool wanted_memory_is_to_blame(const struct unwinding *unwinding, struct location location)
{
    if (!unwinding->wanted_address || unwinding->rule->kind != RULE_MISSING)
        return unwinding->wanted_address;
    return (!location.object->jit && code_layout(unwinding->resolver, location)) ||
           unwinding->wanted_address - unwinding->state.memory.start < USUAL_STACK_SIZE;
}

/* `asked_size` is how many bytes of the stack were to be copied. */
static enum cut_cause cause_of_short_copy(const struct unwinding *unwinding, uint64_t asked_size)
{
    const struct thread_memory *memory = &unwinding->state.memory;
    uint64_t wanted_depth = unwinding->resolver->stack.wanted_depth;
    bool ends_at_page = (memory->start + memory->copy.size) % SMALLEST_PAGE == 0 || !memory->copy.size;
    if (wanted_depth > LARGEST_STACK)
        return CUT_OTHER_STACK;
    return wanted_depth <= asked_size && ends_at_page ? CUT_UNTOUCHED_PAGE : CUT_BEYOND_COPY;
}

static enum cut_cause find_cut_cause(const struct unwinding *unwinding, uint64_t asked_size)
{
    const struct stack *stack = &unwinding->resolver->stack;
    const struct unwind_rule *rule = unwinding->rule;
    struct location location = stack->locations[stack->count - 1];
    if (stack->count == DEEPEST_STACK)
        return CUT_TOO_MANY_FRAMES;
    if (rule == &rule_without_file)
        return CUT_NO_FILE;
    if (unwinding->is_outside_frame)
        return CUT_JIT_STUB;
    /* This is how Go's tables mark the functions that switch stacks. */
    if (rule->kind == RULE_MISSING && rule != &rule_without_table)
        return CUT_OTHER_STACK;
    if (stack->wanted_depth > unwinding->state.memory.copy.size &&
        wanted_memory_is_to_blame(unwinding, location))
        return cause_of_short_copy(unwinding, asked_size);
    if (rule->kind == RULE_MISSING)
        return location.object->jit ? CUT_JIT_CODE : CUT_NO_TABLE;
    bool needs_register = rule->has_expressions || rule->base_register != unwinding->machine->stack_pointer ||
                          unwinding->machine == &machine_arm64;
    return needs_register && !unwinding->frame_pointer ? CUT_UNKNOWN_REGISTER : CUT_WRONG_TABLE;
}

bool unwind_walk(struct unwinding *unwinding, uint64_t ip, bool exact)
{
    const struct unwind_machine *machine = unwinding->machine;
    return machine == &machine_x86_64 ? walk(unwinding, &machine_x86_64, ip, exact, sizeof(uint64_t))
                                      : walk(unwinding, machine, ip, exact, machine->word_size);
}

/*
 * If the outermost frame's unwind table is wrong, this undoes the last step, and finds the caller from the
 * instructions instead.
 */
static bool step_despite_table(struct unwinding *unwinding)
{
    struct stack *stack = &unwinding->resolver->stack;
    struct frame_state *state = &unwinding->state;
    const struct unwind_rule *rule = unwinding->rule;
    stack->unwound_end = stack->count;
    if (!rule || unwinding->wanted_address || stack->count == DEEPEST_STACK)
        return false;
    struct stack_frame frame = stack_frame_at(stack, stack->count - 1);
    if (!table_is_contradicted(unwinding, frame.location))
        return false;
    state->registers[machine_x86_64.stack_pointer] = frame.stack_pointer;
    state->registers[machine_x86_64.frame_pointer] = unwinding->frame_pointer;
    state->known = 1U << machine_x86_64.stack_pointer | (uint32_t)(unwinding->frame_pointer != 0)
                                                            << machine_x86_64.frame_pointer;
    unwinding->rule = &rule_without_table;
    if (unwind_without_table(unwinding, frame, true))
        return true;
    unwinding->rule = unwinding->wanted_address ? &rule_without_table : rule;
    return false;
}

/* `sample` is NULL for a blocked thread. */
static void unwind_from(struct unwinding *unwinding, uint64_t ip, const struct sample *sample)
{
    struct resolver *resolver = unwinding->resolver;
    struct stack *stack = &resolver->stack;
    uint64_t asked_size = sample ? sample->event->attr.sample_stack_user : 0;
    uint64_t first_record = unwinding->state.registers[unwinding->machine->frame_pointer];
    bool is_whole = unwind_walk(unwinding, ip, true);
    while (UNLIKELY(!is_whole) && step_despite_table(unwinding))
        is_whole = unwind_walk(unwinding, unwinding->state.registers[machine_x86_64.return_address], false);
    stack->unwound_end = stack->count;
    stack->ending = is_whole ? STACK_WHOLE : STACK_CUT;
    if (LIKELY(is_whole) || !unwinding->rule)
        return;
    if (unwinding->wanted_address)
        stack->wanted_depth = unwinding->wanted_address - unwinding->state.memory.start;
    if (stack->count < DEEPEST_STACK && stack->locations[stack->count - 1].object->kind == OBJECT_RUNTIME)
        return stack_cut(stack, unwinding->wanted_address ? cause_of_short_copy(unwinding, asked_size)
                                                          : CUT_RUNTIME_FRAME);
    if (stack->count < DEEPEST_STACK && unwind_finish_at_root(resolver)) {
        stack->ending = STACK_WHOLE;
        return;
    }
    stack_cut(stack, find_cut_cause(unwinding, asked_size));
    if (sample)
        unwind_continue_by_chain(unwinding, sample, first_record);
}

/* During exec, the user registers are still the old program's, whose code and stack are already gone. */
static bool is_between_programs(struct resolver *resolver, const struct sample *sample, uint64_t ip)
{
    return sample->cpu_mode == PERF_RECORD_MISC_KERNEL && !sample->stack.size &&
           resolver_locate(resolver, ip, false).object->kind == OBJECT_NOWHERE;
}

static void keep_only_leaf(struct resolver *resolver, uint64_t ip, enum cut_cause cause)
{
    if (ip)
        stack_push(&resolver->stack, ip, resolver_locate(resolver, ip, false));
    stack_cut(&resolver->stack, cause);
}

void unwind_stack(struct resolver *resolver, const struct sample *sample)
{
    const struct unwind_machine *machine = machine_of(resolver->machine, sample);
    bool knows_registers =
        machine || resolver->machine->unwind_machine || !resolver->machine->origin.features->arch;
    uint64_t ip = knows_registers ? unwind_user_ip(sample) : 0;
    if (ip && is_between_programs(resolver, sample, ip))
        return;
    if (!machine || !ip)
        return keep_only_leaf(resolver, ip, machine ? CUT_UNKNOWN_REGISTER : CUT_ARCHITECTURE);
    struct unwinding unwinding = {
        .resolver = resolver, .machine = machine, .state.memory.beyond = resolver->beyond_dump};
    load_registers(&unwinding.state, machine, sample);
    unwind_from(&unwinding, ip, sample);
}

static bool is_32_bit_code(struct resolver *resolver, uint64_t ip)
{
    uint64_t address;
    const struct binary *binary =
        ip > UINT32_MAX
            ? NULL
            : location_binary(&resolver->machine->origin, resolver_locate(resolver, ip, false), &address);
    return binary && unwind_machine_of(binary_image(binary)) == &machine_i386;
}

void unwind_blocked_thread(struct resolver *resolver, uint64_t ip, const struct thread_memory *memory)
{
    const struct unwind_machine *machine = resolver->machine->unwind_machine;
    stack_clear(&resolver->stack);
    if (!machine)
        return keep_only_leaf(resolver, ip, CUT_ARCHITECTURE);
    if (machine == &machine_x86_64 && is_32_bit_code(resolver, ip))
        machine = &machine_i386;
    struct unwinding unwinding = {
        .resolver = resolver,
        .machine = machine,
        .state = {.known = 1U << machine->stack_pointer, .word_size = machine->word_size, .memory = *memory}};
    unwinding.state.registers[machine->stack_pointer] = memory->start;
    unwind_from(&unwinding, ip, NULL);
}

void unwind_complete_chain(struct resolver *resolver, const struct sample *sample)
{
    struct stack *stack = &resolver->stack;
    size_t leaf = stack->kernel_count, caller = leaf + 1;
    uint64_t link;
    if (machine_of(resolver->machine, sample) != &machine_arm64 || stack->count == leaf ||
        stack->count == DEEPEST_STACK ||
        !sample_register(&sample->user_registers, machine_arm64.return_address, &link))
        return;
    link = arm64_strip_signature(resolver, link, stack->addresses[leaf]);
    const struct unwind_rule *rule = code_rule(resolver, stack->locations[leaf], false);
    uint64_t saved = caller < stack->count ? stack->addresses[caller] : 0;
    bool is_skipped = rule->kind == RULE_MISSING
                          ? arm64_link_leads_to_caller(resolver, stack->locations[leaf], link, saved)
                          : rule->kind == RULE_NORMAL && !rule_find_saved(rule, machine_arm64.return_address);
    struct location location = resolver_locate(resolver, link - 1, false);
    if (!is_skipped || location.object->kind == OBJECT_NOWHERE)
        return;
    stack_insert(stack, caller,
                 (struct stack_frame){.location = location, .address = link, .behind_call = true});
}
