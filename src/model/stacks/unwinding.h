/*
 * The state of unwinding one stack, and the parts of the unwinder that have files of their own. A frame
 * record is a saved frame pointer with the return address next to it. The CFA (canonical frame address) is
 * the stack pointer before the call that made a frame.
 */
#pragma once

#include "model/stacks/code_facts.h"
#include "model/stacks/expression.h"

/* The usual limit of a stack's size. A frame pointer that leads further is taken to be other data. */
enum { USUAL_STACK_SIZE = 8 << 20 };

struct unwinding {
    struct resolver *resolver;
    const struct unwind_machine *machine;
    struct frame_state state;
    /* The rule and the frame pointer of the stack's outermost frame so far. The pointer is 0 if unknown. */
    const struct unwind_rule *rule;
    uint64_t frame_pointer;
    uint64_t wanted_address;  /* just past a word that was needed and could not be read; or 0 */
    bool is_trial;            /* It only tests a candidate for unwind_search_frame. */
    bool is_outside_frame;    /* The outermost frame is JIT code that may not have set its frame pointer. */
    bool is_after_jit_record; /* The last step out of JIT code followed its frame pointer. */
};

/* Appends a frame to the resolver's stack, unless that is full. */
ALWAYS_INLINE bool unwinding_push(struct stack *stack, uint64_t address, struct location location,
                                  uint64_t stack_pointer)
{
    if (!stack_push(stack, address, location))
        return false;
    stack->stack_pointers[stack->count - 1] = stack_pointer;
    return true;
}

/*
 * unwind.c: appends frames, and returns whether it has reached the outermost. `ip` is `exact` if it is the
 * instruction that was interrupted; otherwise it is a return address.
 */
bool unwind_walk(struct unwinding *unwinding, uint64_t ip, bool exact);

/*
 * unwind_search.c: the CFA of the outermost frame so far, which has a frame record and a varying size; or 0.
 */
uint64_t unwind_search_frame(const struct unwinding *unwinding, struct location location);

/*
 * unwind_tableless.c: turns the state into that of the caller of `frame`, whose code has no unwind table. A
 * leaf is a function that was stopped by a sample or a signal. Returns false if no caller can be verified.
 */
bool unwind_without_table(struct unwinding *unwinding, struct stack_frame frame, bool is_leaf);
/* unwind_tableless.c: works out the register on which `rule` bases the frame, if it was not recorded. */
bool unwind_recover_base(struct unwinding *unwinding, struct location location,
                         const struct unwind_rule *rule);

/*
 * unwind_chain.c: continues the stack with the frame pointer chain that the kernel put in the sample, as far
 * as its frames can be verified. `frame_pointer` is the sampled one. It changes the stack's ending if it
 * reaches a root or the kernel's limit.
 */
void unwind_continue_by_chain(struct unwinding *unwinding, const struct sample *sample,
                              uint64_t frame_pointer);
/*
 * unwind_chain.c: whether the outermost frame is in a function that threads begin in. If that is the function
 * that calls main, this also appends the two frames that always lie beyond it: __libc_start_main and _start.
 */
bool unwind_finish_at_root(struct resolver *resolver);
