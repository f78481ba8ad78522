/*
 * Tracks which x86-64 registers point into the current stack frame, and where the caller's registers are
 * saved, from one instruction to the next. frame_layout.c and frame_ahead.c use it.
 */
#pragma once

#include "binary/frames/frame_layout.h"

enum { X86_REGISTERS = 16, REGISTER_RBP = 6 };

/* A register's value is an offset from the CFA, or one of these. */
enum {
    VALUE_UNKNOWN = INT32_MIN,
    VALUE_OF_CALLER, /* A preserved register still has the value that it had at the entry. */
    VALUE_ZERO,
    LOWEST_OFFSET,
};

/* At a function's entry, the stack holds only the return address. */
enum { ENTRY_OFFSET = -8 };

struct frame_values {
    int32_t registers[X86_REGISTERS];
    int32_t slots[PRESERVED_REGISTERS]; /* where the caller's values are saved; 0 if they are not */
};

static inline bool value_is_offset(int32_t value)
{
    return value >= LOWEST_OFFSET;
}

/* Whether the instruction at `bytes` is hlt, int3 or ud2, after which execution does not go on. */
static inline bool code_is_trap(const uint8_t *bytes)
{
    return bytes[0] == 0xf4 || bytes[0] == 0xcc || (bytes[0] == 0x0f && bytes[1] == 0x0b);
}

struct frame_values frame_values_at_entry(void);
/* Changes `values` to those after the instruction, whose encoding is at `bytes`. */
void frame_values_apply(struct frame_values *values, const struct step *step, const uint8_t *bytes);
/* Forgets the registers that a call does not preserve. */
void frame_values_lose_scratch(struct frame_values *values);
/* Keeps in `values` only what also holds in `other`. Returns whether that changed anything. */
bool frame_values_merge(struct frame_values *values, const struct frame_values *other);
/* Whether rbp points at a frame record: the caller's rbp, saved just below the return address. */
bool frame_values_have_record(const struct frame_values *values);
/* Whether the code has cleared rbp without saving it, as the ABI asks of a thread's first function. */
bool frame_values_mark_root(const struct frame_values *values);
struct frame_layout frame_values_layout(const struct frame_values *values);
