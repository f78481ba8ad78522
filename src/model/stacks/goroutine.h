/*
 * Finds the stack of a goroutine that is calling C. Go runs C code on the thread's own stack. If that code
 * uses rbp for data, no frame pointer chain leads back to the goroutine, but runtime.asmcgocall has saved the
 * goroutine's address and stack depth in its own frame. This is for x86-64.
 */
#pragma once

#include "model/stacks/thread_memory.h"

struct goroutine_stack {
    uint64_t goroutine;    /* the address of its `g`, whose first two words are the bounds of its stack */
    uint64_t pointer, end; /* The stack is in use from the first up to the second. */
};

/* `frame` is the stack pointer of runtime.asmcgocall while it calls C. */
bool goroutine_stack_find(const struct thread_memory *memory, uint64_t frame, struct goroutine_stack *found);
