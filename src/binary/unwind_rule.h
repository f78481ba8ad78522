/* Call frame information, reduced to one small rule per address. Registers have their DWARF numbers. */
#pragma once

#include "base/arena.h"
#include "binary/dwarf_source.h"
#include "binary/symbols.h"

enum { UNWIND_REGISTERS = 32 };

/* What unwinding needs to know of an architecture. */
struct unwind_machine {
    uint8_t stack_pointer, frame_pointer, return_address, word_size;
    uint32_t preserved; /* a bit for each register that a call preserves */
};

extern const struct unwind_machine machine_x86_64, machine_i386, machine_arm64;

/* A DWARF expression. */
struct expression {
    uint32_t count;
    struct operation {
        uint64_t first, second;
        uint8_t code;
    } operations[];
};

/*
 * Where the caller's value of a register is saved: at `offset` from the canonical frame address, unless there
 * is an `expression`.
 */
struct saved_register {
    const struct expression *expression;
    int32_t offset;
    uint8_t number;
};

enum rule_kind {
    RULE_MISSING, /* No table applies, so only the instructions or a frame pointer can help. */
    RULE_NORMAL,
    /* A signal frame. The caller's address is the interrupted instruction, not a return address. */
    RULE_SIGNAL,
    /* Just after the clone system call. It is a root in the child, where rax is 0, and otherwise normal. */
    RULE_CLONE,
    RULE_ROOT, /* The outermost frame, which has no caller. */
    /* The last two are for supposed return addresses that follow no call. */
    RULE_COROUTINE, /* It is a function's start, put there to end a coroutine. So it is the outermost frame.
                     */
    RULE_NO_CALL,   /* The address is not a return address. */
};

struct unwind_rule {
    uint8_t kind;
    uint8_t base_register, saved_count;
    bool has_expressions;
    int32_t base_offset; /* the frame address is base_register plus this, unless there is an expression */
    const struct expression *frame_expression;
    struct saved_register saved[];
};

extern const struct unwind_rule unwind_root_rule;

/* Whether a function returns to the start of this code, and not behind a call. */
static inline bool rule_is_entered_without_call(const struct unwind_rule *rule)
{
    return rule->kind == RULE_SIGNAL || rule->kind == RULE_COROUTINE;
}

/* NULL if the rule leaves the register unchanged. */
const struct saved_register *rule_find_saved(const struct unwind_rule *rule, uint8_t number);

/* Returns NULL for an architecture that we cannot unwind. */
const struct unwind_machine *unwind_machine_of(const struct elf_image *image);
/* Reads the rule from .eh_frame or .debug_frame into `arena`. Returns NULL if that table has none. */
const struct unwind_rule *unwind_rule_read(struct dwarf_source *frames, const struct unwind_machine *machine,
                                           uint64_t address, struct arena *arena);
/* Infers a rule for code that often has no call frame information: PLT stubs and the entry point. */
const struct unwind_rule *unwind_rule_infer(const struct elf_image *image, uint64_t address,
                                            struct arena *arena);
/* The rule for an x86-64 signal trampoline without a table, such as musl's and Go's. */
const struct unwind_rule *unwind_rule_for_signal_frame(struct arena *arena);
/* Adds the extent of each function in .eh_frame as a symbol without a name. */
void unwind_functions_add(const struct elf_image *image, symbol_table *table);
