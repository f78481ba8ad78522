/* What is known of the value in a register or stack slot, as types are followed through a function. */
#pragma once

#include "binary/members.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_NUMBER,  /* offset */
    VALUE_STATIC,  /* the link-time address `offset` */
    VALUE_FRAME,   /* `offset` bytes from the stack pointer before the call */
    VALUE_POINTER, /* `offset` bytes into a `type` */
};

/* Any multiple of `stride` may have been added to the offset. */
struct value {
    struct type *type;
    int64_t offset;
    uint32_t stride;
    uint8_t kind;
};

bool value_equal(struct value a, struct value b);
struct value value_add(struct value a, struct value b);
struct value value_multiply(struct value value, int64_t factor);
/* What holds on both of two paths that meet. */
struct value value_merge(struct value a, struct value b);
/* The better of a followed value and the pointer that a variable declares it to be. */
struct value value_refine(struct value followed, struct value declared);
/* What a VALUE_POINTER points to; without a type unless that is certain. */
struct typed_access value_access(struct value pointer);
