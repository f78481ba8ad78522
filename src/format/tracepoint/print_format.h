/*
 * Parses the text of a tracefs "format" file. Its last line, "print fmt:", is C source: a printk format and
 * one expression for each argument. The parser knows C's operators and casts, and the kernel's helper macros
 * such as __get_str and __print_flags. The text may be hostile, so the depth of an expression is limited, and
 * time and memory grow only with the text's length.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "format/tracepoint/fields.h"

/* Operands are called A, B and C here. */
enum print_operation {
    OP_CONSTANT,      /* a number, character, string, or a name that the kernel did not resolve */
    OP_EVENT,         /* "REC" before its "->" has been read */
    OP_FIELD,         /* REC->field */
    OP_DYNAMIC_ARRAY, /* __get_dynamic_array(field) */
    OP_DYNAMIC_SIZE,  /* __get_dynamic_array_len(field) */
    OP_DYNAMIC_TEXT,  /* __get_str(field) */
    OP_BITMASK,       /* __get_bitmask(field) */
    OP_CPU_LIST,      /* __get_cpumask(field) */
    OP_FLAGS,         /* __print_flags(A, B, entries), where B is the separator */
    OP_SYMBOLIC,      /* __print_symbolic(A, entries) */
    OP_HEX,           /* __print_hex(A, B), where B is the number of bytes */
    OP_HEX_STRING,    /* __print_hex_str(A, B) */
    OP_ARRAY,         /* __print_array(A, B, C): B elements of C bytes each */
    OP_CAST,          /* (type)A */
    OP_ELEMENT,       /* A[B] */
    OP_CHOICE,        /* A ? B : C */
    /* C's binary operators. The unary ones are stored as these too: -A is 0 - A, and !A is 0 == A. */
    OP_OR,
    OP_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_BIT_AND,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_LESS,
    OP_LESS_OR_EQUAL,
    OP_GREATER,
    OP_GREATER_OR_EQUAL,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
};

/* One { value, "name" } of __print_flags or __print_symbolic. */
struct named_value {
    uint64_t value; /* UINT64_MAX if the format gives it only by a name that we do not know */
    struct bytes name;
    const struct named_value *next;
};

struct print_expression {
    enum print_operation operation;
    uint16_t height; /* the number of levels of operands below it */
    bool is_unknown; /* It is a name whose value we do not know. */
    /* A constant's value, the mask that a cast applies, or the size of an array's element. */
    uint64_t number;
    struct bytes text; /* a constant as it was written, without quotes */
    const struct field_declaration *field;
    const struct print_expression *operands[3];
    const struct named_value *entries;
};

/* Its texts point into the text that was parsed. */
struct print_format {
    VECTOR(struct field_declaration) fields;
    bool is_understood;  /* If not, only `fields` is valid. */
    struct bytes format; /* the printk format, with its backslash escapes as they were written */
    VECTOR(const struct print_expression *) arguments;
    struct arena arena;
};

void print_format_parse(struct print_format *format, struct bytes text, uint32_t long_size);
void print_format_free(struct print_format *format);
/* NULL if there is no such field. */
const struct field_declaration *print_format_field_named(const struct print_format *format, const char *name);

/*
 * Applies one of the binary operators. As in perf and trace-cmd, every value is an unsigned 64-bit number.
 * Division by zero gives zero.
 */
uint64_t print_operation_apply(enum print_operation operation, uint64_t left, uint64_t right);
