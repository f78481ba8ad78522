/*
 * Finds the caller of code that has no unwind table: from its instructions if possible, and otherwise from
 * the frame pointer. A function that keeps no frame pointer leaves an outer function's frame pointer in the
 * register, and following that would skip callers. So the frame pointer is followed only if there is no sign
 * that it belongs to an outer function.
 */
#include "model/runtimes/jit.h"
#include "model/stacks/goroutine.h"
#include "model/stacks/jit_frames.h"
#include "model/stacks/unwind_arm64.h"
#include "model/stacks/unwinding.h"

/* Sizes and offsets below the frame record, from HotSpot's frame_x86.hpp. */
enum {
    HOTSPOT_SENDER_SP = X86_WORD, /* In an interpreter frame: the caller's stack pointer. */
    HOTSPOT_LAST_SP =
        2 * X86_WORD, /* The frame's own stack pointer while it calls Java code, and otherwise 0. */
    HOTSPOT_ENTRY_FRAME = 12 * X86_WORD,
    HOTSPOT_LARGEST_LOCALS = 65536 * X86_WORD, /* A method has at most 65,535 local variables. */
};

static void set_register(struct frame_state *state, unsigned number, uint64_t value)
{
    state->registers[number] = value;
    state->known |= 1U << number;
}

static bool is_known(const struct frame_state *state, unsigned number)
{
    return number < UNWIND_REGISTERS && state->known >> number & 1;
}

static bool read_needed_word(struct unwinding *unwinding, uint64_t address, uint64_t *value)
{
    bool is_read = frame_state_read(&unwinding->state, address, value);
    unwinding->wanted_address = is_read ? 0 : address + unwinding->state.word_size;
    return is_read;
}

static struct location caller_at(struct unwinding *unwinding, uint64_t return_address)
{
    return resolver_locate(unwinding->resolver, return_address - 1, false);
}

/*
 * Checks a word from the place where a return address belongs. Unlike code_is_return_address, it also accepts
 * a coroutine's entry.
 */
static bool can_be_caller(struct unwinding *unwinding, uint64_t return_address)
{
    struct location caller = caller_at(unwinding, return_address);
    return caller.object->kind != OBJECT_NOWHERE && caller.object->kind != OBJECT_CUT &&
           code_rule(unwinding->resolver, caller, true)->kind != RULE_NO_CALL;
}

/* Returns 0 if it cannot be found. */
static uint64_t frame_address_without_base(struct unwinding *unwinding, struct location location,
                                           const struct frame_layout *layout)
{
    if (layout->height)
        return unwinding->state.registers[REGISTER_RSP] + (uint64_t)(int64_t)layout->height;
    if (layout->has_frame_record)
        return unwind_search_frame(unwinding, location);
    /* Up to Go 1.20, asmcgocall has only its return address on the goroutine's stack. */
    const struct frame_state *state = &unwinding->state;
    struct goroutine_stack stack;
    bool is_found = state->memory.beyond && code_facts(unwinding->resolver, location)->is_go &&
                    goroutine_stack_find(&state->memory, state->registers[REGISTER_RSP], &stack);
    return is_found ? stack.pointer + X86_WORD : 0;
}

bool unwind_recover_base(struct unwinding *unwinding, struct location location,
                         const struct unwind_rule *rule)
{
    const struct frame_layout *layout =
        unwinding->machine == &machine_x86_64 ? code_layout(unwinding->resolver, location) : NULL;
    uint64_t frame = layout ? frame_address_without_base(unwinding, location, layout) : 0;
    if (frame)
        set_register(&unwinding->state, rule->base_register, frame - (uint64_t)(int64_t)rule->base_offset);
    return frame;
}

static bool restore_by_layout(struct unwinding *unwinding, struct location location,
                              const struct frame_layout *layout)
{
    struct frame_state *state = &unwinding->state;
    uint64_t return_address,
        frame = is_known(state, layout->base_register)
                    ? state->registers[layout->base_register] + (uint64_t)(int64_t)layout->base_offset
                    : frame_address_without_base(unwinding, location, layout);
    /*
     * A function that has moved the stack pointer by an unknown amount may have switched to a higher stack.
     */
    if (!frame || (frame <= state->registers[REGISTER_RSP] && layout->height) ||
        !read_needed_word(unwinding, frame - X86_WORD, &return_address) ||
        !can_be_caller(unwinding, return_address))
        return false;
    uint32_t known = 0;
    for (size_t i = 0; i < PRESERVED_REGISTERS; i++) {
        unsigned number = preserved_registers[i];
        int32_t slot = layout->slots[i];
        if (slot < 0 ? frame_state_read(state, frame + (uint64_t)(int64_t)slot, &state->registers[number])
                     : slot == SLOT_UNCHANGED && is_known(state, number))
            known |= 1U << number;
    }
    state->known = known;
    set_register(state, REGISTER_RSP, frame);
    set_register(state, machine_x86_64.return_address, return_address);
    return true;
}

/*
 * Whether the words of `frame` below `end` may include the return address of a caller that would be skipped.
 * With `in_jit` it looks for addresses in JIT code, and otherwise for all others.
 */
static bool may_hide_caller(struct unwinding *unwinding, struct stack_frame frame, uint64_t end, bool in_jit)
{
    const struct frame_state *state = &unwinding->state;
    for (uint64_t word, address = frame.stack_pointer; address < end; address += state->word_size) {
        if (!frame_state_read(state, address, &word))
            return true;
        if ((caller_at(unwinding, word).object->jit != NULL) == in_jit &&
            !(in_jit && word == frame.address + 1) && code_is_return_address(unwinding->resolver, word))
            return true;
    }
    return false;
}

/*
 * HotSpot's compiled code keeps no frame pointer unless it is told to, but its interpreter and its entry from
 * C++ always do. If `record` is in such a frame, this returns where that frame ends, which is where any
 * callee's frame begins. Otherwise it returns 0.
 */
static uint64_t end_of_hotspot_outer_frame(struct unwinding *unwinding, uint64_t record,
                                           struct location caller)
{
    if (!caller.object->jit)
        return record - HOTSPOT_ENTRY_FRAME;
    uint64_t sender = 0, last = 0;
    frame_state_read(&unwinding->state, record - HOTSPOT_SENDER_SP, &sender);
    frame_state_read(&unwinding->state, record - HOTSPOT_LAST_SP, &last);
    /* Newer versions store the last stack pointer as a negative number of words from the record. */
    last = (int64_t)last < 0 ? record + last * X86_WORD : last;
    if (sender - record > HOTSPOT_LARGEST_LOCALS || !last || last >= record)
        return 0;
    /* The adapter that leads to compiled code aligns the stack, and leaves a gap with stale contents. */
    return (last - X86_WORD) / CALL_ALIGNMENT * CALL_ALIGNMENT;
}

/* Whether the frame record at `record` is that of the JIT code in `frame`, and not of an outer function. */
static bool jit_code_owns_record(struct unwinding *unwinding, struct stack_frame frame, uint64_t record,
                                 struct location caller)
{
    /* A direct call in a file cannot have led to JIT code. It led to a function that would be skipped. */
    if (code_facts(unwinding->resolver, caller)->call_target &&
        may_hide_caller(unwinding, frame, record, false))
        return false;
    if (!jit_is_hotspot(frame.location.object->jit))
        return true;
    uint64_t end = end_of_hotspot_outer_frame(unwinding, record, caller), sender = 0;
    /*
     * An interpreted callee keeps its variables above its record, up to the stack pointer that it was given.
     */
    if (unwinding->is_after_jit_record)
        frame_state_read(&unwinding->state, frame.stack_pointer - 2ULL * X86_WORD - HOTSPOT_SENDER_SP,
                         &sender);
    frame.stack_pointer = sender > frame.stack_pointer && sender <= end ? sender : frame.stack_pointer;
    return !may_hide_caller(unwinding, frame, end, true);
}

/*
 * Whether the top of the stack looks as it does in a prologue or an epilogue, where the frame pointer is the
 * caller's: a return address, perhaps under the pushed frame pointer.
 */
static bool may_be_outside_frame(struct unwinding *unwinding, uint64_t stack_pointer)
{
    uint64_t word = 0;
    if (frame_state_read(&unwinding->state, stack_pointer, &word) && word == unwinding->frame_pointer)
        frame_state_read(&unwinding->state, stack_pointer + unwinding->state.word_size, &word);
    return code_is_return_address(unwinding->resolver, word);
}

static bool owns_record(struct unwinding *unwinding, struct stack_frame frame, bool is_leaf, uint64_t record,
                        uint64_t return_address)
{
    /* The ABI of arm64 demands frame records. */
    if (unwinding->machine == &machine_arm64)
        return true;
    if (!can_be_caller(unwinding, return_address))
        return false;
    /*
     * The kernel builds the vDSO with frame pointers (arch/x86/entry/vdso/Makefile). So a return address
     * among a function's variables there is left over from an earlier call.
     */
    if (frame.location.object->kind == OBJECT_VDSO)
        return !is_leaf || !may_be_outside_frame(unwinding, frame.stack_pointer);
    struct location caller = caller_at(unwinding, return_address);
    if (frame.location.object->jit)
        return jit_code_owns_record(unwinding, frame, record, caller);
    return code_calls_function_of(unwinding->resolver, caller, frame.location) ||
           (!may_hide_caller(unwinding, frame, record, false) &&
            !may_be_outside_frame(unwinding, frame.stack_pointer));
}

static bool restore_by_frame_pointer(struct unwinding *unwinding, struct stack_frame frame, bool is_leaf)
{
    const struct unwind_machine *machine = unwinding->machine;
    struct frame_state *state = &unwinding->state;
    uint64_t record = state->registers[machine->frame_pointer], word = state->word_size, outer_record,
             return_address;
    if (!is_known(state, machine->frame_pointer) || record < frame.stack_pointer || record % word ||
        !read_needed_word(unwinding, record + word, &return_address) ||
        !frame_state_read(state, record, &outer_record) ||
        !owns_record(unwinding, frame, is_leaf, record, return_address))
        return false;
    state->known = 0;
    set_register(state, machine->frame_pointer, outer_record);
    set_register(state, machine->stack_pointer, record + 2 * word);
    set_register(state, machine->return_address, return_address);
    return true;
}

static bool restore_from_jit_code(struct unwinding *unwinding, struct stack_frame frame, bool is_leaf)
{
    /* Between JIT functions, a frame record does not tell how many words the caller has pushed. */
    if (!unwinding->is_after_jit_record) {
        struct frame_layout layout;
        enum frame_ahead ahead = jit_frame_at(unwinding->resolver, frame.address + !is_leaf, &layout);
        if (ahead == AHEAD_SIZED)
            return restore_by_layout(unwinding, frame.location, &layout);
        unwinding->is_outside_frame =
            ahead == AHEAD_UNKNOWN && is_leaf && may_be_outside_frame(unwinding, frame.stack_pointer);
        if (unwinding->is_outside_frame)
            return false;
    }
    unwinding->is_after_jit_record = restore_by_frame_pointer(unwinding, frame, is_leaf);
    return unwinding->is_after_jit_record;
}

bool unwind_without_table(struct unwinding *unwinding, struct stack_frame frame, bool is_leaf)
{
    const struct stack *stack = &unwinding->resolver->stack;
    if (unwinding->machine == &machine_arm64)
        return (is_leaf &&
                arm64_returns_by_link_register(unwinding->resolver, &unwinding->state, frame.location)) ||
               restore_by_frame_pointer(unwinding, frame, is_leaf);
    /* x86 code often keeps no frame pointer, and without its file nothing can show that it keeps one. */
    if (unwinding->rule == &rule_without_file)
        return false;
    if (unwinding->machine == &machine_i386)
        return restore_by_frame_pointer(unwinding, frame, is_leaf);
    if (is_leaf || !stack->locations[stack->count - 2].object->jit)
        unwinding->is_after_jit_record = false;
    if (frame.location.object->jit)
        return restore_from_jit_code(unwinding, frame, is_leaf);
    const struct frame_layout *layout = code_layout(unwinding->resolver, frame.location);
    if (layout && restore_by_layout(unwinding, frame.location, layout))
        return true;
    /* Code that is entered by a jump, as V8's often is, can use a frame record that it has not made. */
    return !unwinding->wanted_address && restore_by_frame_pointer(unwinding, frame, is_leaf);
}
