#include "model/stacks/unwind_arm64.h"

#include "model/stacks/code_facts.h"

/* The choices for CONFIG_ARM64_VA_BITS. A signature takes the bits from there up to 54. */
static const uint8_t address_widths[] = {36, 39, 42, 47, 48, 52};

/* The layout of the kernel's struct rt_sigframe, which is part of its ABI (asm/sigcontext.h). */
enum {
    SIGNAL_FRAME_REGISTERS = 312, /* x0 to x30 and the stack pointer, in DWARF's order */
    SIGNAL_FRAME_PC = SIGNAL_FRAME_REGISTERS + 8 * UNWIND_REGISTERS,
    SIGNAL_FRAME_FPSIMD = 592, /* the first of the optional records */
    SIGNAL_FRAME_SIZE = 4688,  /* unless SVE or SME state makes it longer */
    FPSIMD_MAGIC_NUMBER = 0x46508001,
};

/*
 * A recording does not say which width its kernel used. An address that is valid rules out the narrower ones,
 * and of the others we take the first that gives a mapped address.
 */
uint64_t arm64_strip_signature(struct resolver *resolver, uint64_t address, uint64_t valid_address)
{
    for (size_t i = 0; i < COUNT_OF(address_widths); i++) {
        uint64_t mask = (1ULL << address_widths[i]) - 1, stripped = address & mask;
        if (valid_address > mask)
            continue;
        if (!stripped || resolver_locate(resolver, stripped - 1, false).object->kind != OBJECT_NOWHERE)
            return stripped;
    }
    return address;
}

static bool words_are_equal(const struct frame_state *state, uint64_t first, uint64_t second)
{
    uint64_t first_word, second_word;
    return frame_state_read(state, first, &first_word) && frame_state_read(state, second, &second_word) &&
           first_word == second_word;
}

/*
 * Above a signal frame the kernel repeats the interrupted x29 and x30 as a frame record, and points x29 at
 * it. Looking for that, rather than for the trampoline's instructions, also works when the vDSO that ran is
 * not available, and with a C library that brings its own trampoline.
 */
static bool is_signal_frame(const struct frame_state *state, uint64_t frame, uint64_t frame_record)
{
    uint64_t saved_record = frame + SIGNAL_FRAME_REGISTERS + 8ULL * machine_arm64.frame_pointer, header;
    return frame_record >= frame + SIGNAL_FRAME_SIZE &&
           frame_state_read(state, frame + SIGNAL_FRAME_FPSIMD, &header) &&
           (uint32_t)header == FPSIMD_MAGIC_NUMBER && words_are_equal(state, saved_record, frame_record) &&
           words_are_equal(state, saved_record + 8, frame_record + 8);
}

uint64_t arm64_find_signal_frame(const struct frame_state *state)
{
    uint64_t stack_pointer = state->registers[machine_arm64.stack_pointer];
    uint64_t frame_record = state->registers[machine_arm64.frame_pointer];
    if (!(state->known >> machine_arm64.frame_pointer & 1))
        return 0;
    if (is_signal_frame(state, stack_pointer, frame_record))
        return stack_pointer;
    /*
     * If the handler has no CFI, the stack pointer is too low. But a signal frame of the usual size can also
     * be found from the frame record above it.
     */
    uint64_t frame = frame_record - SIGNAL_FRAME_SIZE;
    return frame > stack_pointer && is_signal_frame(state, frame, frame_record) ? frame : 0;
}

uint64_t arm64_leave_signal_frame(struct frame_state *state, uint64_t signal_frame)
{
    /* These reads cannot fail: the frame was recognised by words on both sides of them. */
    uint64_t ip = 0;
    for (uint64_t i = 0; i < UNWIND_REGISTERS; i++)
        frame_state_read(state, signal_frame + SIGNAL_FRAME_REGISTERS + 8 * i, &state->registers[i]);
    frame_state_read(state, signal_frame + SIGNAL_FRAME_PC, &ip);
    state->known = UINT32_MAX;
    return ip;
}

void arm64_recover_stack_pointer(struct frame_state *state, const struct unwind_rule *rule)
{
    const uint8_t stack_pointer = machine_arm64.stack_pointer, frame_pointer = machine_arm64.frame_pointer;
    if (rule->has_expressions || rule->base_register != stack_pointer || !(state->known >> frame_pointer & 1))
        return;
    /* The saved registers are in the order of their numbers, so a frame record is two adjacent entries. */
    for (const struct saved_register *saved = rule->saved; saved + 1 < rule->saved + rule->saved_count;
         saved++) {
        if (saved->number != frame_pointer || saved[1].offset != (int64_t)saved->offset + 8)
            continue;
        uint64_t frame_address = state->registers[frame_pointer] - (uint64_t)(int64_t)saved->offset;
        uint64_t recovered = frame_address - (uint64_t)(int64_t)rule->base_offset;
        if (recovered > state->registers[stack_pointer])
            state->registers[stack_pointer] = recovered;
    }
}

bool arm64_link_leads_to_caller(struct resolver *resolver, struct location leaf, uint64_t link,
                                uint64_t saved)
{
    if (link == saved)
        return false;
    struct location caller = resolver_locate(resolver, link - 1, false);
    if (leaf.object->kind == OBJECT_VDSO)
        return caller.object != leaf.object && caller.object->kind != OBJECT_NOWHERE;
    return code_rule(resolver, caller, false)->kind != RULE_MISSING;
}

bool arm64_returns_by_link_register(struct resolver *resolver, const struct frame_state *state,
                                    struct location leaf)
{
    uint64_t link = state->registers[machine_arm64.return_address], saved = 0;
    frame_state_read(state, state->registers[machine_arm64.frame_pointer] + 8, &saved);
    return arm64_link_leads_to_caller(resolver, leaf,
                                      arm64_strip_signature(resolver, link, state->memory.start),
                                      arm64_strip_signature(resolver, saved, state->memory.start));
}
