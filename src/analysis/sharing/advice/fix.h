/*
 * Works out which declarations must change to remove false sharing, and writes those changes as source code
 * in the program's language. verdict.c has divided the members on a cache line into groups, and the changes
 * put each group on a different line.
 */
#pragma once

#include "analysis/sharing/sharing.h"

enum edit_kind {
    EDIT_ALIGN_TYPE,     /* Align a struct type, so that each of its objects gets cache lines of its own. */
    EDIT_WRAP_ELEMENT,   /* Wrap a type that the program cannot change in an aligned struct. */
    EDIT_ALIGN_MEMBER,   /* Align a member, so that it begins a new cache line. */
    EDIT_ALIGN_VARIABLE, /* Align a static variable, so that it begins a new cache line. */
};

struct edit {
    enum edit_kind kind;
    struct type *type; /* The type that is aligned or wrapped, or that contains the aligned member. */
    /* The array of the wrapped elements, or NULL if only a pointer to one is known. */
    struct type *array;
    const struct member *member;    /* The member to align, for EDIT_ALIGN_MEMBER. */
    const struct placement *object; /* The object on the cache line that the edit is for. */
    bool parts_neighbours;          /* The edit separates neighbouring objects of the same type. */
};

typedef VECTOR(struct edit) edit_list;

/* Whether both members are inside one library type or union, where no declaration can separate them. */
bool fix_is_impossible(const struct line_member *a, const struct line_member *b);
/* Appends the edits for a line. Returns false if some groups cannot be separated, for lack of types. */
bool fix_plan(const struct shared_line *line, edit_list *edits);
/* Returns the language in which the edited type was declared. */
enum language edit_language(const struct edit *edit);
/* Appends the edits to `code` as lines of source code, without their newlines. */
void fix_write(const edit_list *edits, unsigned line_size, text_list *code);
