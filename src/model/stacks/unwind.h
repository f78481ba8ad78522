/*
 * Unwinds a thread's user stack. For each frame it tries the unwind tables, then the function's instructions,
 * then the frame pointer; where the memory ends, it goes on with the kernel's frame pointer chain. A caller
 * that cannot be verified is left out, and the stack is then truncated.
 */
#pragma once

#include "model/stacks/resolver.h"

/* The perf registers to sample so that a stack can be unwound. */
uint64_t unwind_register_mask(const struct unwind_machine *machine);
/* The perf registers to sample beside a chain of frame pointers, for unwind_complete_chain. */
uint64_t unwind_chain_register_mask(const struct unwind_machine *machine);
/* The instruction pointer among a sample's user registers, or 0. */
uint64_t unwind_user_ip(const struct sample *sample);
/* The address that a sample's stack dump begins at. */
uint64_t unwind_stack_start(const struct machine *machine, const struct sample *sample);
/* False unless the program is for x86-64, 32-bit x86 or arm64. */
bool unwind_is_possible(const struct machine *machine, const struct sample *sample);
/*
 * Appends the user frames to the resolver's stack, and records whether the stack is complete or truncated. A
 * caller's address is one less than the return address, so that it lies within the call instruction.
 */
void unwind_stack(struct resolver *resolver, const struct sample *sample);
/*
 * Replaces the resolver's stack with that of its current task, of which only two registers are known: the
 * instruction pointer, and the stack pointer, which is `memory->start`. The frames have the same form as
 * those from unwind_stack.
 */
void unwind_blocked_thread(struct resolver *resolver, uint64_t ip, const struct thread_memory *memory);
/*
 * An arm64 function that calls nothing pushes no frame record, so the kernel's chain skips its caller. This
 * inserts the caller into the resolver's stack, if the sample has the link register.
 */
void unwind_complete_chain(struct resolver *resolver, const struct sample *sample);
/* The perf number of each x86-64 register, in DWARF's order; the last is the instruction pointer. */
extern const uint8_t x86_perf_numbers[17];
