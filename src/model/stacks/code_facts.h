/*
 * What the unwinder needs to know about the code at a location. Each fact is found in the file once, and then
 * kept in the resolver.
 */
#pragma once

#include "binary/frames/frame_layout.h"
#include "model/stacks/resolver.h"

/* The rules, both of the kind RULE_MISSING, for code that no table describes and for code without a file. */
extern const struct unwind_rule rule_without_table, rule_without_file;

/* The slow path of code_rule. */
const struct unwind_rule *code_read_rule(struct resolver *resolver, struct location location, bool is_caller);

/*
 * The rule for unwinding from `location`; never NULL. For a caller, the location is one byte before the
 * supposed return address, and the rule's kind also shows whether that address is a real return address.
 */
ALWAYS_INLINE const struct unwind_rule *code_rule(struct resolver *resolver, struct location location,
                                                  bool is_caller)
{
    if (location.object->kind != OBJECT_FILE && location.object->kind != OBJECT_VDSO)
        return location.object->jit ? &rule_without_table : &rule_without_file;
    return map_get_pointer(&resolver->unwind_rules, (uintptr_t)location.object + is_caller, location.offset)
               ?: code_read_rule(resolver, location, is_caller);
}

/* Whether the current task could return to `address`. It is true for code that cannot be read. */
bool code_is_return_address(struct resolver *resolver, uint64_t address);

/* The layout of the frame according to the instructions, or NULL. */
const struct frame_layout *code_layout(struct resolver *resolver, struct location location);

/* Offsets are those of locations in the same object, and are 0 if they are not known. */
struct code_facts {
    uint64_t function;           /* where the function begins */
    uint64_t call_target;        /* The target of a direct call whose last byte is at the location. */
    uint64_t enclosing_function; /* for a Go closure, where the function that defines it begins */
    bool is_go;
    bool calls_stub;    /* That target is in the PLT. */
    bool is_start_main; /* This function is __libc_start_main, which the entry point calls. */
    bool is_root;       /* Threads begin in this function. */
};

/* Never NULL. */
const struct code_facts *code_facts(struct resolver *resolver, struct location location);

/* Whether the call at `caller` leads directly, or through the PLT, to the function that holds `callee`. */
bool code_calls_function_of(struct resolver *resolver, struct location caller, struct location callee);
/* Whether the call is in clock_gettime, whose only indirect call leads into the vDSO. */
bool code_calls_vdso(struct resolver *resolver, struct location caller);
/*
 * Finds where the function that begins at `function` calls the function that contains `callee`. Returns the
 * offset of that location, or 0 if there is no such call. If there are several, it returns the offset of the
 * calling function's first instruction.
 */
uint64_t code_find_call(struct resolver *resolver, struct location function, struct location callee);
/* The same for glibc's __libc_start_main, and for the call by which a program's _start enters that. */
uint64_t code_find_call_in_start_main(struct resolver *resolver, struct location callee);
uint64_t code_find_call_in_entry_point(struct resolver *resolver, struct object *program);
