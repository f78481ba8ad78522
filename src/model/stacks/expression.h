/* Evaluates the DWARF expressions of call frame information, over a sample's registers and stack dump. */
#pragma once

#include "binary/unwind_rule.h"
#include "model/stacks/thread_memory.h"

/* What is known of one frame during unwinding. */
struct frame_state {
    uint64_t registers[UNWIND_REGISTERS];
    uint32_t known;     /* a bit for each register whose value is known */
    uint32_t word_size; /* 4 or 8 */
    struct thread_memory memory;
};

/* Reads a word of the stack. Returns false if it is not available. */
ALWAYS_INLINE bool frame_state_read(const struct frame_state *state, uint64_t address, uint64_t *value)
{
    return thread_memory_read(&state->memory, address, state->word_size, value);
}

/* With `is_location`, the expression says where the value is, unless it ends in DW_OP_stack_value. */
bool expression_evaluate(const struct expression *expression, const struct frame_state *state,
                         uint64_t frame_address, bool is_location, uint64_t *value);
