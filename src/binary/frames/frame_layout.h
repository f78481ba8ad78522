/*
 * Finds the layout of x86-64 stack frames from the instructions alone. It serves code without unwind tables,
 * and frames whose table names a register that was not recorded. Registers have their DWARF numbers. CFA is
 * the canonical frame address: the stack pointer before the call that made the frame.
 */
#pragma once

#include "binary/code.h"

/* The registers that a call preserves, with the frame pointer first. */
enum { PRESERVED_REGISTERS = 6, PRESERVED_RBP = 0 };
extern const uint8_t preserved_registers[PRESERVED_REGISTERS];

enum {
    X86_WORD = 8,
    CALL_ALIGNMENT = 16,     /* the alignment of the stack pointer before a call, in the System V ABI */
    FUNCTION_ALIGNMENT = 16, /* what gcc and clang use, unless they optimise for size */
};

/* A slot is a negative offset from the CFA, or one of these. */
enum { SLOT_UNCHANGED = 0, SLOT_LOST = 1 };

/* A frame as it is before one instruction runs. */
struct frame_layout {
    /* The CFA minus the stack pointer, or 0 if that varies, as after alloca. */
    int32_t height;
    int32_t base_offset;                /* The CFA minus `base_register`. */
    int32_t slots[PRESERVED_REGISTERS]; /* where the caller's values of preserved_registers are */
    uint16_t base_register;             /* The register from which to compute the CFA, or NO_REGISTER. */
    bool has_frame_record;              /* rbp points at the caller's rbp, just below the return address */
    bool is_root;                       /* The code has cleared rbp, which marks the outermost frame. */
};
_Static_assert(sizeof(struct frame_layout) == 9 * sizeof(int32_t),
               "it is compared as bytes: allow no padding");

/* A row gives the layout from its address up to that of the next row. */
struct layout_row {
    uint64_t address;
    struct frame_layout layout;
    bool is_known;
};
typedef VECTOR(struct layout_row) layout_rows;

/*
 * Follows the stack pointer along every path through `code`, and appends the rows in address order. The code
 * is one function that begins at `entry`. If `entry` is 0, it is any stretch of a stripped file, and the
 * functions in it are found too.
 */
void frame_layouts_find(const struct elf_image *image, const function_code *code, uint64_t entry,
                        layout_rows *rows);
