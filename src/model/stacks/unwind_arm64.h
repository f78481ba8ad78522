/*
 * What arm64 stacks need beyond call frame information (CFI). Return addresses may be signed, and the vDSO,
 * which holds the signal trampoline and clock_gettime, has no CFI at all.
 */
#pragma once

#include "model/stacks/expression.h"
#include "model/stacks/resolver.h"

/*
 * Removes the signature that pointer authentication may have put in the upper bits of a return address.
 * `valid_address` is any address of the same process that has no signature; the higher it is, the faster this
 * is.
 */
uint64_t arm64_strip_signature(struct resolver *resolver, uint64_t address, uint64_t valid_address);

/* The address of the kernel's signal frame if `state` is that of the signal trampoline; otherwise 0. */
uint64_t arm64_find_signal_frame(const struct frame_state *state);
/* Restores the registers that the signal interrupted, and returns the interrupted instruction's address. */
uint64_t arm64_leave_signal_frame(struct frame_state *state, uint64_t signal_frame);

/*
 * A frame record may lie anywhere in its frame, so after a function without CFI the stack pointer is only a
 * lower bound. This corrects it from the caller's frame pointer, if the caller's `rule` has a frame record.
 */
void arm64_recover_stack_pointer(struct frame_state *state, const struct unwind_rule *rule);

/*
 * Whether a function without a rule, stopped at `leaf`, still has its return address only in the link
 * register. Its frame pointer is then its caller's, and following it would skip the caller. Once the function
 * has pushed a frame record, `link` equals the address `saved` there or, after a call, points into the
 * function.
 */
bool arm64_link_leads_to_caller(struct resolver *resolver, struct location leaf, uint64_t link,
                                uint64_t saved);
/* The same, with both addresses taken from `state`. */
bool arm64_returns_by_link_register(struct resolver *resolver, const struct frame_state *state,
                                    struct location leaf);
