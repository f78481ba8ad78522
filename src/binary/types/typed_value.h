/* The abstract values of type_flow.h: what is known of the value in a register or stack slot. */
#pragma once

#include "binary/types/members.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_NUMBER,  /* the number `offset` */
    VALUE_STATIC,  /* the link-time address `offset` */
    VALUE_FRAME,   /* `offset` bytes from the canonical frame address */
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
/* What is still known where two paths join. */
struct value value_merge(struct value a, struct value b);
/*
 * Chooses the more informative of a value that was followed here and the pointer that DWARF declares it to
 * be.
 */
struct value value_refine(struct value followed, struct value declared);
/* What a VALUE_POINTER points to. The type is NULL unless it is certain. */
struct typed_access value_access(struct value pointer);
