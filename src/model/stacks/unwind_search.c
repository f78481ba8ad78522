/*
 * Finds an x86-64 frame of varying size, as after alloca, when its frame pointer was not recorded. The
 * frame's unused parts hold stale return addresses, and many of those even unwind to the root. So the search
 * gives up unless the evidence leaves exactly one candidate.
 */
#include "binary/frames/frame_values.h"
#include "model/stacks/unwinding.h"

/* This bounds the time for one frame. The value was chosen by judgement. */
enum { MOST_INDIRECT_CALLS = 32 };

struct candidate {
    uint64_t frame_address, return_address;
    bool is_in_same_file;
    uint64_t outer_frame_address; /* The frame address of the function that it returns to. */
};

struct candidates {
    struct candidate items[MOST_INDIRECT_CALLS];
    size_t count;
};

enum trial { TRIAL_STALE, TRIAL_WHOLE, TRIAL_AMBIGUOUS };

/* Unwinds from the candidate, and leaves the stack as it was. */
static enum trial try_candidate(const struct unwinding *unwinding, struct location location,
                                struct candidate *candidate)
{
    struct resolver *resolver = unwinding->resolver;
    struct stack *stack = &resolver->stack;
    struct unwinding trial = *unwinding;
    uint64_t *registers = trial.state.registers, function = code_facts(resolver, location)->function;
    uint32_t first = stack->count;
    trial.is_trial = true;
    trial.state.known = 1U << REGISTER_RSP | 1U << REGISTER_RBP;
    registers[REGISTER_RSP] = candidate->frame_address;
    frame_state_read(&trial.state, candidate->frame_address - 2ULL * X86_WORD, &registers[REGISTER_RBP]);
    enum trial result = unwind_walk(&trial, candidate->return_address, false) ? TRIAL_WHOLE : TRIAL_STALE;
    /* If the readable memory ends before the root, the candidate may still be the true caller. */
    bool leaves_memory = trial.wanted_address - candidate->frame_address < USUAL_STACK_SIZE;
    result = result == TRIAL_STALE && leaves_memory ? TRIAL_AMBIGUOUS : result;
    /* A recursive call looks exactly like what the function's earlier callees have left behind. */
    for (size_t i = first; i < stack->count; i++)
        if (stack->locations[i].object == location.object &&
            code_facts(resolver, stack->locations[i])->function == function)
            result = TRIAL_AMBIGUOUS;
    candidate->outer_frame_address = first + 1 < stack->count ? stack->stack_pointers[first + 1] : 0;
    stack->count = first;
    return result;
}

/*
 * Chooses among return addresses that follow indirect calls, which do not say what they called. If exactly
 * one is in the function's own file, it is chosen, provided that each candidate lower on the stack is a
 * single stale frame that returns to the same caller. If none is in that file, there must be only one
 * candidate.
 */
static uint64_t choose_indirect_call(const struct unwinding *unwinding, struct location location,
                                     struct candidates *candidates)
{
    const struct candidate *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        enum trial trial = try_candidate(unwinding, location, &candidates->items[i]);
        if (trial == TRIAL_STALE)
            continue;
        if (trial == TRIAL_AMBIGUOUS || (chosen && candidates->items[i].is_in_same_file))
            return 0;
        struct candidate *kept = &candidates->items[count++];
        *kept = candidates->items[i];
        chosen = kept->is_in_same_file ? kept : chosen;
    }
    if (!chosen)
        return count == 1 ? candidates->items[0].frame_address : 0;
    for (const struct candidate *lower = candidates->items; lower < chosen; lower++)
        if (lower->outer_frame_address != chosen->frame_address)
            return 0;
    return chosen->frame_address;
}

uint64_t unwind_search_frame(const struct unwinding *unwinding, struct location location)
{
    struct resolver *resolver = unwinding->resolver;
    const struct frame_state *state = &unwinding->state;
    struct candidates indirect = {0};
    size_t direct_count = 0, indirect_count = 0;
    uint64_t direct = 0, frame = round_up(state->registers[REGISTER_RSP] + 2ULL * X86_WORD, CALL_ALIGNMENT);
    if (unwinding->is_trial || resolver->stack.count == DEEPEST_STACK)
        return 0;
    for (uint64_t word; frame_state_read(state, frame - X86_WORD, &word); frame += CALL_ALIGNMENT) {
        struct location caller = resolver_locate(resolver, word - 1, false);
        if (caller.object->kind != OBJECT_FILE || !code_is_return_address(resolver, word))
            continue;
        uint8_t kind = code_rule(resolver, caller, true)->kind;
        if (code_calls_function_of(resolver, caller, location)) {
            direct = frame;
            direct_count++;
        } else if (!code_facts(resolver, caller)->call_target && kind != RULE_ROOT &&
                   !code_calls_vdso(resolver, caller) && indirect_count++ < MOST_INDIRECT_CALLS) {
            indirect.items[indirect.count++] =
                (struct candidate){.frame_address = frame,
                                   .return_address = word,
                                   .is_in_same_file = caller.object == location.object};
        }
    }
    if (direct_count)
        return direct_count == 1 ? direct : 0;
    return indirect_count == indirect.count ? choose_indirect_call(unwinding, location, &indirect) : 0;
}
