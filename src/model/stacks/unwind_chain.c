/*
 * Continues a stack with the kernel's frame pointer chain. The kernel follows frame pointers through the live
 * stack, so its chain reaches where the copy does not. But the kernel treats any value in the register as a
 * frame pointer, and so skips or invents callers. The chain's entries are used only if the chain agrees with
 * the frames that were unwound, and only while each function keeps a frame record: its caller's frame
 * pointer, saved next to the return address.
 */
#include "model/runtimes/jit.h"
#include "model/stacks/unwinding.h"

#include <dwarf.h>

/* The chain, and how far it has been used. */
struct chain {
    struct words addresses;
    size_t next;     /* the index of the return address that is in `record` */
    uint64_t record; /* a frame record's address; known only as far as the chain runs through the copy */
};

static struct stack_frame outermost_frame(const struct stack *stack)
{
    return stack_frame_at(stack, stack->count - 1);
}

/*
 * Finds the unwound frame that the frame record at `record` returns to, searching from the index `first`.
 * Returns the stack's count if there is none.
 */
static size_t find_unwound_frame(const struct unwinding *unwinding, size_t first, uint64_t record,
                                 uint64_t return_address)
{
    const struct stack *stack = &unwinding->resolver->stack;
    /*
     * On x86 a record is at the top of its frame, unless the frame was realigned; on arm64, anywhere in it.
     */
    while (first < stack->count && stack->stack_pointers[first] <= record)
        first++;
    return first < stack->count && return_address - stack->addresses[first] <= 1 ? first : stack->count;
}

/*
 * Skips the chain's entries for the frames that are already unwound. Returns whether the next frame record is
 * at the frame pointer of the outermost of those frames.
 */
static bool pass_unwound_frames(const struct unwinding *unwinding, struct chain *chain)
{
    const struct stack *stack = &unwinding->resolver->stack;
    size_t frame = stack->kernel_count;
    for (uint64_t outer; chain->next < chain->addresses.count; chain->next++, chain->record = outer) {
        if (chain->record == unwinding->frame_pointer)
            return true;
        frame =
            find_unwound_frame(unwinding, frame + 1, chain->record, words_at(chain->addresses, chain->next));
        if (frame == stack->count || !frame_state_read(&unwinding->state, chain->record, &outer))
            return false;
    }
    return false;
}

/* Whether the table says that the frame pointer points at its own saved value, next to the return address. */
static bool rule_has_record(const struct unwind_machine *machine, const struct unwind_rule *rule)
{
    const struct saved_register *pointer = rule_find_saved(rule, machine->frame_pointer);
    const struct saved_register *link = rule_find_saved(rule, machine->return_address);
    if (!pointer || !link)
        return false;
    /* gcc describes a realigned frame with an expression. It copies the return address into the record. */
    if (pointer->expression) {
        const struct operation *last = &pointer->expression->operations[pointer->expression->count - 1];
        return last->code == DW_OP_breg0 + machine->frame_pointer && !last->first;
    }
    if (link->offset != (int64_t)pointer->offset + machine->word_size)
        return false;
    /* On arm64, gcc's tables always use the stack pointer, but the ABI demands a frame record. */
    return machine == &machine_arm64 ||
           (!rule->frame_expression && rule->base_register == machine->frame_pointer &&
            rule->base_offset == -(int64_t)pointer->offset);
}

static const struct frame_layout *layout_of(const struct unwinding *unwinding, struct location location)
{
    return unwinding->machine == &machine_x86_64 ? code_layout(unwinding->resolver, location) : NULL;
}

static bool keeps_record(const struct unwinding *unwinding, struct location location, struct location caller)
{
    const struct unwind_rule *rule = unwinding->rule;
    if (location.object->jit)
        return !unwinding->is_outside_frame && !jit_is_hotspot(location.object->jit) &&
               !code_facts(unwinding->resolver, caller)->call_target;
    if (rule->kind == RULE_NORMAL && rule_has_record(unwinding->machine, rule))
        return true;
    /* Go's tables count from the stack pointer, but it saves the frame pointer only to make a record. */
    bool saves_pointer =
        rule->kind == RULE_NORMAL && rule_find_saved(rule, unwinding->machine->frame_pointer);
    if (saves_pointer && code_facts(unwinding->resolver, location)->is_go)
        return true;
    const struct frame_layout *layout =
        saves_pointer || rule->kind == RULE_MISSING ? layout_of(unwinding, location) : NULL;
    return layout && layout->has_frame_record;
}

static bool push_frame_in(struct stack *stack, struct stack_frame neighbour, uint64_t offset)
{
    struct location location = {.object = neighbour.location.object, .offset = offset};
    return offset && stack_push(stack, neighbour.address + (offset - neighbour.location.offset), location);
}

/*
 * Some of Go's assembly has no frame and leaves the frame pointer alone, such as the functions that switch
 * stacks up to Go 1.20. The next frame record is then that of the assembly's caller, and the chain skips that
 * caller. If the call at `outer` is direct, its target is the skipped function. Otherwise, the name of the
 * closure that was passed to the assembly identifies it.
 */
static bool push_caller_of_go_assembly(const struct unwinding *unwinding, struct stack_frame frame,
                                       struct location outer)
{
    struct resolver *resolver = unwinding->resolver;
    struct stack *stack = &resolver->stack;
    const struct frame_layout *layout =
        code_facts(resolver, frame.location)->is_go ? layout_of(unwinding, frame.location) : NULL;
    if (!layout || layout->slots[PRESERVED_RBP] != SLOT_UNCHANGED)
        return false;
    struct location function = {.object = outer.object, .offset = code_facts(resolver, outer)->call_target};
    if (!function.offset && stack->count >= stack->kernel_count + 2 &&
        stack->locations[stack->count - 2].object == outer.object)
        function.offset = code_facts(resolver, stack->locations[stack->count - 2])->enclosing_function;
    return function.offset && push_frame_in(stack, frame, code_find_call(resolver, function, frame.location));
}

/* Appends the caller that the next entry gives. Returns whether the chain can be followed further. */
static bool follow_entry(struct unwinding *unwinding, uint64_t return_address)
{
    struct resolver *resolver = unwinding->resolver;
    struct stack *stack = &resolver->stack;
    struct stack_frame frame = outermost_frame(stack);
    struct location caller = resolver_locate(resolver, return_address - 1, false);
    const struct unwind_rule *rule = code_rule(resolver, caller, true);
    if (caller.object->kind == OBJECT_NOWHERE || caller.object->kind == OBJECT_CUT ||
        rule->kind == RULE_NO_CALL)
        return false;
    if (!keeps_record(unwinding, frame.location, caller) &&
        !push_caller_of_go_assembly(unwinding, frame, caller))
        return false;
    uint64_t address = return_address - !rule_is_entered_without_call(rule);
    if (!stack_push(stack, address, resolver_locate(resolver, address, false)))
        return false;
    unwinding->rule = rule;
    if (rule->kind == RULE_ROOT || rule->kind == RULE_COROUTINE)
        stack->ending = STACK_WHOLE;
    return stack->ending == STACK_CUT;
}

void unwind_continue_by_chain(struct unwinding *unwinding, const struct sample *sample,
                              uint64_t frame_pointer)
{
    struct resolver *resolver = unwinding->resolver;
    struct chain chain = {.addresses = sample->callchain, .record = frame_pointer};
    size_t frames = 0;
    for (size_t i = 0; i < chain.addresses.count; i++) {
        uint64_t word = words_at(chain.addresses, i);
        frames += word < PERF_CONTEXT_MAX;
        /* The first user address is the sampled one. */
        chain.next = word == PERF_CONTEXT_USER && !chain.next ? i + 2 : chain.next;
    }
    if (!chain.next || !unwinding->frame_pointer || !pass_unwound_frames(unwinding, &chain))
        return;
    while (chain.next < chain.addresses.count &&
           follow_entry(unwinding, words_at(chain.addresses, chain.next)))
        chain.next++;
    if (resolver->stack.ending == STACK_WHOLE || unwind_finish_at_root(resolver))
        resolver->stack.ending = STACK_WHOLE;
    else if (chain.next == chain.addresses.count &&
             frames >= (size_t)(sample->event->attr.sample_max_stack ?: PERF_MAX_STACK_DEPTH))
        stack_cut(&resolver->stack, CUT_CHAIN_LIMIT);
}

bool unwind_finish_at_root(struct resolver *resolver)
{
    struct stack *stack = &resolver->stack;
    struct stack_frame root = outermost_frame(stack);
    if (root.location.object->jit)
        return false;
    const struct code_facts *facts = code_facts(resolver, root.location);
    if (!facts->is_root) {
        const struct frame_layout *layout = code_layout(resolver, root.location);
        return layout && layout->is_root;
    }
    bool has_start_main = facts->is_start_main ||
                          push_frame_in(stack, root, code_find_call_in_start_main(resolver, root.location));
    if (has_start_main && resolver->task.space) {
        struct stack_frame program = {.address = resolver->task.space->program_start};
        program.location = resolver_locate(resolver, program.address, false);
        push_frame_in(stack, program, code_find_call_in_entry_point(resolver, program.location.object));
    }
    return true;
}
