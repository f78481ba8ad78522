/* Finds and names the members that lie at an offset in a type. */
#pragma once

#include "base/output.h"
#include "binary/types/types.h"

/* Compares by name and layout, so that copies of a type in different compilation units are the same. */
bool type_same(const struct type *a, const struct type *b);
/* Whether a whole `inner` lies at `offset` in `outer`, at any depth. */
bool type_holds(const struct type *outer, uint64_t offset, const struct type *inner);
/* The one member at `offset`; NULL in a hole, and where several overlap. */
const struct member *type_member_at(const struct type *type, uint64_t offset);
/* The pointer type at `offset`, or NULL if anything else may lie there. */
struct type *type_pointer_at(struct type *type, uint64_t offset);
/* Finds the outermost array around `offset` whose element size divides `stride`. Returns that size, or 0. */
uint64_t type_array_stride(const struct type *type, uint64_t offset, uint64_t stride);
/* Appends the type's name, much as C declares it: "long", "node *", "char[16]". */
void type_describe(struct type_table *table, struct type *type, struct output *out);

/* An access to some bytes of an object. */
struct typed_access {
    struct type *type; /* NULL if that is not known */
    uint64_t offset;
    const char *variable; /* the object's name if it is a static variable, or NULL */
    bool indexed;         /* The array index is not known, so `offset` stands for any element. */
    bool in_full;         /* Also name the members inside library types, such as std::atomic. */
};

struct touched_member {
    const char *name;      /* such as "stats.rx", "pool.slots[2].count" or "counts[1]" */
    const char *owner;     /* the struct or variable that the name begins with */
    uint64_t offset, size; /* in the object */
};

typedef VECTOR(struct touched_member) touched_members;

/* Appends the members that an access of `size` bytes overlaps. The table owns their strings. */
void members_touched(struct type_table *table, const struct typed_access *access, uint64_t size,
                     touched_members *touched);
