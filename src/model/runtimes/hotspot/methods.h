/* Gives a Java method's name, source file and lines, from the address of its `Method` in the VM. */
#pragma once

#include "model/runtimes/hotspot/vm.h"

struct method {
    uint32_t function; /* its number among the runtime functions; RUNTIME_NOT_CAPTURED if it is no method */
    uint32_t code_size;
    uint64_t code; /* the address of its bytecode */
    bool has_lines;
};

/*
 * The address may be any word. A class can be unloaded, so the result holds only until the memory cache's
 * generation changes.
 */
struct method method_at(struct vm *vm, uint64_t address);
/* The runtime offset of the frame for a bytecode index. An index outside the method has no line. */
uint64_t method_frame(const struct vm *vm, const struct method *method, uint64_t bytecode_index);
void methods_forget(struct vm *vm);
