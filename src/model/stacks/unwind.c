#include "model/stacks/unwind.h"

#include "model/stacks/expression.h"
#include "model/stacks/unwind_arm64.h"
#include "model/tasks/object_file.h"

/* The instruction pointer's number among perf's registers (asm/perf_regs.h). */
enum { X86_IP = 8, ARM64_IP = 32 };

/* Its DWARF number. */
enum { X86_RAX = 0 };

const uint8_t x86_perf_numbers[17] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, X86_IP};

/* The two reasons for having no rule, which are told apart by their addresses. */
static const struct unwind_rule no_information = {.kind = RULE_MISSING};
static const struct unwind_rule no_file = {.kind = RULE_MISSING};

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

static const struct unwind_machine *machine_of(const struct machine *machine, const struct sample *sample)
{
    if (machine->origin.features->arch)
        return machine->unwind_machine;
    /* A pipe or a killed recording may not name its architecture. */
    return has_arm64_registers(sample) ? &machine_arm64 : &machine_x86_64;
}

bool unwind_is_possible(const struct machine *machine, const struct sample *sample)
{
    return machine_of(machine, sample) && sample->user_registers.abi == PERF_SAMPLE_REGS_ABI_64 &&
           !sample->user_registers.values.swapped;
}

/* Returns the instruction pointer, or 0 if it or the stack pointer is missing. */
static uint64_t load_registers(struct frame_state *state, const struct unwind_machine *machine,
                               const struct sample *sample)
{
    bool x86 = machine == &machine_x86_64;
    for (unsigned i = 0; i < (x86 ? COUNT_OF(x86_perf_numbers) : UNWIND_REGISTERS); i++)
        if (sample_register(&sample->user_registers, x86 ? x86_perf_numbers[i] : i, &state->registers[i]))
            state->known |= 1U << i;
    state->memory.copy = sample->stack;
    state->memory.start = state->registers[machine->stack_pointer];
    uint64_t ip = 0;
    sample_register(&sample->user_registers, x86 ? X86_IP : ARM64_IP, &ip);
    return ip;
}

uint64_t unwind_stack_start(const struct machine *machine, const struct sample *sample)
{
    struct frame_state state = {0};
    load_registers(&state, machine_of(machine, sample), sample);
    return state.memory.start;
}

static const struct unwind_rule *read_rule(struct resolver *resolver, struct location location)
{
    uint64_t address;
    struct binary *binary = location_binary(&resolver->machine->origin, location, &address);
    const struct unwind_rule *rule =
        binary ? binary_unwind_rule(binary, address, &resolver->arena) : &no_file;
    return map_put(&resolver->unwind_rules, (uintptr_t)location.object, location.offset)->pointer =
               (void *)(rule ?: &no_information);
}

ALWAYS_INLINE const struct unwind_rule *rule_at(struct resolver *resolver, struct location location)
{
    if (location.object->kind != OBJECT_FILE && location.object->kind != OBJECT_VDSO)
        return location.object->jit ? &no_information : &no_file;
    return map_get_pointer(&resolver->unwind_rules, (uintptr_t)location.object, location.offset)
               ?: read_rule(resolver, location);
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

ALWAYS_INLINE bool restore_by_rule(struct frame_state *state, const struct unwind_rule *rule,
                                   uint8_t stack_pointer)
{
    if (UNLIKELY(rule->has_expressions))
        return restore_by_expressions(state, rule, stack_pointer);
    if (!(state->known >> rule->base_register & 1))
        return false;
    uint64_t frame = state->registers[rule->base_register] + (uint64_t)(int64_t)rule->base_offset;
    state->registers[stack_pointer] = frame;
    for (const struct saved_register *saved = rule->saved; saved < rule->saved + rule->saved_count; saved++) {
        uint64_t slot = frame + (uint64_t)(int64_t)saved->offset;
        /* In an epilogue the rules still name slots that have been popped: those registers are restored. */
        if (LIKELY(frame_state_read(state, slot, &state->registers[saved->number])))
            state->known |= 1U << saved->number;
        else if (slot >= state->memory.start)
            state->known &= ~(1U << saved->number);
    }
    return true;
}

static bool restore_by_frame_pointer(struct frame_state *state, const struct unwind_machine *machine)
{
    uint64_t *registers = state->registers, frame = registers[machine->frame_pointer];
    if (frame + 16 - state->memory.start > state->memory.copy.size)
        state->wanted_depth = frame + 16 - state->memory.start;
    if (!(state->known >> machine->frame_pointer & 1) || frame < registers[machine->stack_pointer] ||
        frame % 8 || !frame_state_read(state, frame + 8, &registers[machine->return_address]))
        return false;
    frame_state_read(state, frame, &registers[machine->frame_pointer]);
    registers[machine->stack_pointer] = frame + 16;
    state->known =
        1U << machine->frame_pointer | 1U << machine->stack_pointer | 1U << machine->return_address;
    return true;
}

/*
 * Whether an arm64 function without a rule, stopped at `leaf`, still has its return address only in the link
 * register. Its frame pointer is then its caller's, and following it would skip the caller. Once the function
 * has pushed a frame record, `link` equals the address `saved` there or, after a call, points into the
 * function.
 */
static bool link_leads_to_caller(struct resolver *resolver, struct location leaf, uint64_t link,
                                 uint64_t saved)
{
    if (link == saved)
        return false;
    struct location caller = resolver_locate(resolver, link - 1, false);
    if (leaf.object->kind == OBJECT_VDSO)
        return caller.object != leaf.object && caller.object->kind != OBJECT_NOWHERE;
    return rule_at(resolver, caller)->kind != RULE_MISSING;
}

static bool returns_by_link_register(struct resolver *resolver, const struct frame_state *state,
                                     struct location leaf)
{
    uint64_t link = state->registers[machine_arm64.return_address], saved = 0;
    frame_state_read(state, state->registers[machine_arm64.frame_pointer] + 8, &saved);
    return link_leads_to_caller(resolver, leaf, arm64_strip_signature(resolver, link, state->memory.start),
                                arm64_strip_signature(resolver, saved, state->memory.start));
}

/* Turns `state` into that of the caller. A leaf is a function that was stopped by a sample or a signal. */
ALWAYS_INLINE bool step(struct resolver *resolver, struct frame_state *state,
                        const struct unwind_machine *machine, struct location location,
                        const struct unwind_rule *rule, bool is_leaf)
{
    bool arm64 = machine == &machine_arm64;
    if (rule->kind == RULE_MISSING) {
        if (arm64 && is_leaf && returns_by_link_register(resolver, state, location))
            return true;
        /* Without its file, x86 code may well have no frame pointer, and following one would skip frames. */
        return (rule != &no_file || arm64) && restore_by_frame_pointer(state, machine);
    }
    uint64_t before = state->registers[machine->stack_pointer];
    /* Only an arm64 leaf finds its return address in a register. */
    if (!is_leaf || !arm64)
        state->known &= ~((uint32_t)!rule->has_expressions << machine->return_address);
    return restore_by_rule(state, rule, machine->stack_pointer) &&
           state->known >> machine->return_address & 1 &&
           (state->registers[machine->stack_pointer] >= before + !is_leaf || rule->kind == RULE_SIGNAL);
}

ALWAYS_INLINE enum stack_ending walk(struct resolver *resolver, struct frame_state *state,
                                     const struct unwind_machine *machine, uint64_t ip)
{
    const bool arm64 = machine == &machine_arm64;
    /* `ip` is exact if it is the instruction that was interrupted; otherwise it is a return address. */
    bool exact = true, callee_had_no_rule = false;
    for (bool first = true;; first = false) {
        uint64_t address = ip - !exact;
        struct location location = resolver_locate(resolver, address, false);
        if (location.object->kind == OBJECT_NOWHERE && !first)
            return STACK_CUT;
        const struct unwind_rule *rule = rule_at(resolver, location);
        uint64_t signal_frame = arm64 && rule->kind != RULE_NORMAL ? arm64_find_signal_frame(state) : 0;
        /* The kernel makes a handler return to the start of the trampoline, not behind a call. */
        if (UNLIKELY((rule->kind == RULE_SIGNAL || signal_frame) && !exact))
            location = resolver_locate(resolver, ++address, false);
        if (!stack_push(&resolver->stack, address, location))
            return STACK_CUT;
        resolver->stack.stack_pointers[resolver->stack.count - 1] = state->registers[machine->stack_pointer];
        resolver->stack.unwound_end = resolver->stack.count;
        if (UNLIKELY(signal_frame)) {
            ip = arm64_leave_signal_frame(state, signal_frame);
            exact = true;
            callee_had_no_rule = false;
            continue;
        }
        if (rule->kind == RULE_ROOT ||
            (rule->kind == RULE_CLONE && state->known >> X86_RAX & 1 && !state->registers[X86_RAX]) ||
            (rule->kind == RULE_MISSING && callee_had_no_rule && !state->registers[machine->frame_pointer]))
            return STACK_WHOLE;
        if (!arm64)
            state->registers[machine->return_address] = ip;
        else if (callee_had_no_rule)
            arm64_recover_stack_pointer(state, rule);
        if (!step(resolver, state, machine, location, rule, exact))
            return STACK_CUT;
        ip = state->registers[machine->return_address];
        if (arm64)
            ip = arm64_strip_signature(resolver, ip, state->memory.start);
        if (!ip)
            return rule->kind == RULE_MISSING && !callee_had_no_rule ? STACK_CUT : STACK_WHOLE;
        exact = rule->kind == RULE_SIGNAL;
        callee_had_no_rule = rule->kind == RULE_MISSING;
    }
}

/* During exec, the user registers are still the old program's, whose code and stack are already gone. */
static bool is_between_programs(struct resolver *resolver, const struct sample *sample, uint64_t ip)
{
    return sample->cpu_mode == PERF_RECORD_MISC_KERNEL && !sample->stack.size &&
           resolver_locate(resolver, ip, false).object->kind == OBJECT_NOWHERE;
}

static void unwind_from(struct resolver *resolver, struct frame_state *state,
                        const struct unwind_machine *machine, uint64_t ip)
{
    resolver->stack.ending = walk(resolver, state, machine, ip);
    if (resolver->stack.ending == STACK_CUT) {
        uint64_t reached = state->registers[machine->stack_pointer] - state->memory.start;
        uint64_t beyond_dump = reached > state->memory.copy.size ? reached : 0;
        resolver->stack.wanted_depth = state->wanted_depth ?: beyond_dump;
    }
}

void unwind_stack(struct resolver *resolver, const struct sample *sample)
{
    const struct unwind_machine *machine = machine_of(resolver->machine, sample);
    struct frame_state state = {.memory.beyond = resolver->beyond_dump};
    uint64_t ip = machine ? load_registers(&state, machine, sample) : 0;
    if (ip && is_between_programs(resolver, sample, ip))
        return;
    resolver->stack.ending = STACK_CUT;
    if (ip && !unwind_is_possible(resolver->machine, sample))
        stack_push(&resolver->stack, ip, resolver_locate(resolver, ip, false));
    else if (ip)
        unwind_from(resolver, &state, machine, ip);
}

void unwind_blocked_thread(struct resolver *resolver, uint64_t ip, const struct thread_memory *memory)
{
    const struct unwind_machine *machine = resolver->machine->unwind_machine;
    stack_clear(&resolver->stack);
    if (!machine) {
        stack_push(&resolver->stack, ip, resolver_locate(resolver, ip, false));
        stack_cut(&resolver->stack, CUT_ARCHITECTURE);
        return;
    }
    struct frame_state state = {.known = 1U << machine->stack_pointer, .memory = *memory};
    state.registers[machine->stack_pointer] = memory->start;
    unwind_from(resolver, &state, machine, ip);
}

static bool has_saved_return_address(const struct unwind_rule *rule)
{
    for (size_t i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].number == machine_arm64.return_address)
            return true;
    return false;
}

void unwind_complete_chain(struct resolver *resolver, const struct sample *sample)
{
    struct stack *stack = &resolver->stack;
    size_t leaf = stack->kernel_count, caller = leaf + 1;
    uint64_t link;
    if (machine_of(resolver->machine, sample) != &machine_arm64 ||
        !unwind_is_possible(resolver->machine, sample) || stack->count == leaf ||
        stack->count == DEEPEST_STACK ||
        !sample_register(&sample->user_registers, machine_arm64.return_address, &link))
        return;
    link = arm64_strip_signature(resolver, link, stack->addresses[leaf]);
    const struct unwind_rule *rule = rule_at(resolver, stack->locations[leaf]);
    uint64_t saved = caller < stack->count ? stack->addresses[caller] : 0;
    bool is_skipped = rule->kind == RULE_MISSING
                          ? link_leads_to_caller(resolver, stack->locations[leaf], link, saved)
                          : rule->kind == RULE_NORMAL && !has_saved_return_address(rule);
    struct location location = resolver_locate(resolver, link - 1, false);
    if (!is_skipped || location.object->kind == OBJECT_NOWHERE)
        return;
    stack_insert(stack, caller,
                 (struct stack_frame){.location = location, .address = link, .behind_call = true});
}
