/* The frames of one stack, and how it ends. */
#pragma once

#include "model/tasks/object.h"

/* The most frames that a stack holds. The value was chosen by judgement. */
enum { DEEPEST_STACK = 8000 };

enum stack_ending {
    STACK_WHOLE,
    STACK_CUT,
    /* A call chain from the kernel does not say whether it is complete: see stack_is_cut. */
    STACK_UNJUDGED,
    STACK_AT_LIMIT, /* Such a chain has reached the kernel's limit of depth. */
};

/* Why the caller of a truncated stack's outermost frame is unknown. Stored in recordings: do not renumber. */
enum cut_cause {
    CUT_UNEXPLAINED = 0,      /* The input does not say. */
    CUT_BEYOND_COPY = 1,      /* The frame lies beyond the bytes that were copied. */
    CUT_UNTOUCHED_PAGE = 2,   /* The kernel's copy ended early, at a page that was not in memory. */
    CUT_OTHER_STACK = 3,      /* The caller is on another stack than the one that was copied. */
    CUT_NO_TABLE = 4,         /* Neither an unwind table nor the instructions give the frame's size. */
    CUT_JIT_CODE = 5,         /* JIT code has no frame pointer that can be trusted. */
    CUT_NO_FILE = 6,          /* The file with the code is missing. */
    CUT_WRONG_TABLE = 7,      /* The unwind table leads to no return address. */
    CUT_UNKNOWN_REGISTER = 8, /* The frame is found through a register that was not recorded. */
    CUT_TOO_MANY_FRAMES = 9,  /* The stack has more frames than perfglass keeps. */
    CUT_CHAIN_LIMIT = 10,     /* The kernel's frame pointer chain reached its limit of depth. */
    CUT_CHAIN_BROKEN = 11,    /* That chain was all that was recorded, and it ends before a root. */
    CUT_ARCHITECTURE = 12,    /* perfglass cannot unwind this kind of program. */
    CUT_RUNTIME_FRAME = 13,   /* A language runtime's frame has no caller that could be verified. */
    CUT_JIT_STUB = 14,        /* JIT code was interrupted in a stub or a prologue, before it had a frame. */
    CUT_CAUSES
};

/*
 * In a recording, a truncated stack ends at this address plus its cause. Each process gets a mapping named
 * [cut] that begins a little lower.
 */
enum { CUT_ADDRESS = 0x18, CUT_MAPPING_START = 0x10, CUT_MAPPING_SIZE = 0x30 };

/*
 * One frame. It is native code if its location's object is a file or the kernel. If that is a process's JIT
 * code, the location gives an address there or, with LOCATION_JIT_ENTRY, an entry in the JIT's map. In an
 * OBJECT_RUNTIME, it gives a function and a line: see model/runtimes/runtime_functions.h.
 */
struct stack_frame {
    /* A caller's location lies within its call instruction, even if its address is the return address. */
    struct location location;
    uint64_t address;
    /* The frame's memory reaches from here to its caller's stack pointer. It is 0 if it is not known. */
    uint64_t stack_pointer;
    bool behind_call; /* The address is a return address, and the location is one byte before it. */
};

/*
 * A stack, leaf first. Each member of struct stack_frame has an array of its own, because most readers need
 * only the locations.
 */
struct stack {
    uint32_t count, kernel_count;
    uint32_t unwound_end; /* The frames from `kernel_count` up to this index have stack pointers. */
    enum stack_ending ending;
    enum cut_cause cut_cause; /* only for STACK_CUT */
    /* If unwinding ran off the end of the memory: how many bytes from the leaf's stack pointer it needed. */
    uint64_t wanted_depth;
    struct location locations[DEEPEST_STACK];
    uint64_t addresses[DEEPEST_STACK], stack_pointers[DEEPEST_STACK];
    bool behind_call[DEEPEST_STACK];
};

ALWAYS_INLINE void stack_clear(struct stack *stack)
{
    stack->count = stack->kernel_count = stack->unwound_end = 0;
    stack->ending = STACK_WHOLE;
    stack->cut_cause = CUT_UNEXPLAINED;
    stack->wanted_depth = 0;
}

ALWAYS_INLINE void stack_cut(struct stack *stack, enum cut_cause cause)
{
    stack->ending = STACK_CUT;
    stack->cut_cause = cause;
}

/* Why a stack is truncated, given that it is. */
ALWAYS_INLINE enum cut_cause stack_cut_cause(const struct stack *stack)
{
    if (stack->ending == STACK_CUT)
        return stack->cut_cause;
    return stack->ending == STACK_AT_LIMIT ? CUT_CHAIN_LIMIT : CUT_CHAIN_BROKEN;
}

/* Appends an outer frame without a stack pointer. If the stack is full, it truncates it and returns false. */
ALWAYS_INLINE bool stack_push(struct stack *stack, uint64_t address, struct location location)
{
    if (UNLIKELY(stack->count == DEEPEST_STACK)) {
        stack_cut(stack, CUT_TOO_MANY_FRAMES);
        return false;
    }
    stack->addresses[stack->count] = address;
    stack->behind_call[stack->count] = false;
    stack->locations[stack->count++] = location;
    return true;
}

/* Whether the leaf is a runtime's function, such as a Java method. It then replaces the sampled address. */
static inline bool stack_leaf_is_in_runtime(const struct stack *stack)
{
    return stack->count && stack->locations[0].object->kind == OBJECT_RUNTIME;
}

struct stack_frame stack_frame_at(const struct stack *stack, size_t index);
/* Moves the frames from `index` on outwards, and puts `frame` there. A full stack loses its outermost one. */
void stack_insert(struct stack *stack, size_t index, struct stack_frame frame);
