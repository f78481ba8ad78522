/*
 * Works out which declarations must change to put the groups of a line's members on different cache lines,
 * and writes those changes as source code in the program's language.
 */
#pragma once

#include "analysis/sharing/sharing.h"

enum edit_kind {
    EDIT_ALIGN_TYPE,     /* Each object of a struct type gets lines of its own. */
    EDIT_WRAP_ELEMENT,   /* The same for a type that the program cannot change, by a struct around it. */
    EDIT_ALIGN_MEMBER,   /* A member begins a new line. */
    EDIT_ALIGN_VARIABLE, /* So does a static variable. */
};

struct edit {
    enum edit_kind kind;
    struct type *type;           /* that is aligned or wrapped, or that has the member */
    struct type *array;          /* of the wrapped elements, or NULL if only a pointer to one is known */
    const struct member *member; /* for EDIT_ALIGN_MEMBER */
    const struct placement *object;
    bool parts_neighbours; /* The two members were in different objects of this one type. */
};

typedef VECTOR(struct edit) edit_list;

/* Whether both members are inside one library type or union, where no declaration can part them. */
bool fix_is_impossible(const struct line_member *a, const struct line_member *b);
/* Appends the edits for a line. Returns false if some groups cannot be parted, for lack of types. */
bool fix_plan(const struct shared_line *line, edit_list *edits);
enum language edit_language(const struct edit *edit);
/* Appends lines of source code, without their newlines. */
void fix_write(const edit_list *edits, unsigned line_size, text_list *code);
