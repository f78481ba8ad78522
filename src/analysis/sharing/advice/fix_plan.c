/* Chooses the declarations to change. See fix.h. */
#include "analysis/sharing/advice/fix.h"

/* This limit on the nesting of types is a choice. It guards against damaged DWARF. */
enum { DEEPEST_PART = 64 };

/* One of the nested objects that hold a line's member. */
struct part {
    struct type *type;
    int64_t position; /* Its offset from the start of the cache line. */
    struct type *parent;
    const struct member *member; /* Which member of `parent` it is. NULL if `parent` is an array. */
};

/*
 * Moves `part` one level inwards, towards the member. Returns false, with no change, if it has no such level.
 */
static bool descend(struct part *part, const struct line_member *member)
{
    struct type *type = part->type;
    uint64_t offset = (uint64_t)(member->offset - part->position);
    const struct member *inner = type->kind == TYPE_STRUCT ? type_member_at(type, offset) : NULL;
    if (type->kind == TYPE_ARRAY)
        *part = (struct part){.type = type->element,
                              .position = member->offset - (int64_t)(offset % type->element->size),
                              .parent = type};
    else if (inner)
        *part = (struct part){.type = inner->type,
                              .position = part->position + (int64_t)inner->offset,
                              .parent = type,
                              .member = inner};
    return inner || type->kind == TYPE_ARRAY;
}

/*
 * Returns the outermost object around the member whose position is known. If the member was reached through
 * an unknown array index, that is the array's element.
 */
static struct part outermost_part(const struct line_member *member)
{
    struct part part = {.type = member->object.type, .position = member->object.position};
    for (size_t depth = 0; member->object.is_indexed && depth < DEEPEST_PART && descend(&part, member);
         depth++)
        if (!part.member)
            break;
    return part;
}

static bool is_programs_struct(const struct type *type)
{
    return type->member_count && !type->is_library;
}

static bool is_same_object(const struct line_member *a, const struct line_member *b)
{
    return a->object.type && b->object.type && outermost_part(a).position == outermost_part(b).position &&
           type_same(outermost_part(a).type, outermost_part(b).type);
}

/* For two members of one object: finds the outermost part that holds `b` but not `a`. */
static bool find_divergence(const struct line_member *a, const struct line_member *b, struct part *of_b)
{
    struct part of_a = outermost_part(a);
    *of_b = outermost_part(b);
    for (size_t depth = 0; depth < DEEPEST_PART && descend(&of_a, a) && descend(of_b, b); depth++)
        if (of_a.position != of_b->position)
            return true;
    return false;
}

/* Finds the outermost of the program's own structs, from `part` inwards. */
static struct type *own_struct_within(struct part part, const struct line_member *member)
{
    for (size_t depth = 0; !is_programs_struct(part.type); depth++)
        if (depth == DEEPEST_PART || !descend(&part, member))
            return NULL;
    return part.type;
}

/* The edit that gives each object like `part` lines of its own. */
static struct edit edit_for_type(struct part part, const struct line_member *member)
{
    struct type *own = part.type->kind == TYPE_ARRAY ? NULL : own_struct_within(part, member);
    return (struct edit){.kind = own ? EDIT_ALIGN_TYPE : EDIT_WRAP_ELEMENT,
                         .type = own ?: part.type,
                         .array = part.parent,
                         .object = &member->object};
}

static bool edit_within_object(const struct line_member *a, const struct line_member *b, struct edit *edit)
{
    struct part part;
    if (!find_divergence(a, b, &part))
        return false;
    if (!part.member || part.parent->is_library) {
        *edit = edit_for_type(part, b);
        edit->parts_neighbours = !part.member;
        return !part.member || edit->kind == EDIT_ALIGN_TYPE;
    }
    /* A base class or an anonymous struct has no declaration of its own that could be aligned. */
    for (size_t depth = 0; !part.member || !part.member->name; depth++)
        if (depth == DEEPEST_PART || !descend(&part, b))
            return false;
    *edit = (struct edit){
        .kind = EDIT_ALIGN_MEMBER, .type = part.parent, .member = part.member, .object = &b->object};
    return true;
}

bool fix_is_impossible(const struct line_member *a, const struct line_member *b)
{
    struct edit edit;
    return is_same_object(a, b) && !edit_within_object(a, b, &edit) && !edit_within_object(b, a, &edit);
}

static void add_edit(edit_list *edits, struct edit edit)
{
    vector_each(known, edits) {
        bool is_same_place =
            edit.kind == EDIT_ALIGN_VARIABLE
                ? known->object->variable == edit.object->variable
                : !edit.member || !known->member || known->member->offset == edit.member->offset;
        if (known->kind == edit.kind && type_same(known->type, edit.type) && is_same_place) {
            known->parts_neighbours |= edit.parts_neighbours;
            return;
        }
    }
    vector_push(edits, edit);
}

/* Whether an edit already gives the object around the member whole lines of its own. */
static bool is_isolated(const edit_list *edits, const struct line_member *member)
{
    struct part part = outermost_part(member);
    for (size_t depth = 0; part.type && depth < DEEPEST_PART; depth++) {
        vector_each(edit, edits)
            if (edit->kind <= EDIT_WRAP_ELEMENT && type_same(edit->type, part.type) &&
                type_same(edit->object->type, member->object.type))
                return true;
        if (!descend(&part, member))
            break;
    }
    return false;
}

static void add_edits_for_unrelated(edit_list *edits, const struct line_member *a,
                                    const struct line_member *b)
{
    if (is_isolated(edits, a) || is_isolated(edits, b))
        return;
    if (a->object.variable || (!b->object.variable && !a->writers.count))
        SWAP(a, b);
    if (!a->object.variable) {
        add_edit(edits, edit_for_type(outermost_part(a), a));
        return;
    }
    /* Aligning a variable does not pad its end, and the linker may put either first, so both are aligned. */
    add_edit(edits, (struct edit){.kind = EDIT_ALIGN_VARIABLE, .type = b->object.type, .object = &b->object});
    add_edit(edits, (struct edit){.kind = EDIT_ALIGN_VARIABLE, .type = a->object.type, .object = &a->object});
}

/*
 * Adds the edits that separate `a` from `b`, and returns false if that is impossible. Members are related if
 * they are in one object, or in two of the same type. `for_related` says which kind of pair this pass
 * handles.
 */
static bool add_edits_between(edit_list *edits, const struct line_member *a, const struct line_member *b,
                              bool for_related)
{
    struct edit edit;
    if (!a->object.type || !b->object.type)
        return is_isolated(edits, a->object.type ? a : b) || for_related;
    bool are_neighbours = !a->object.variable && !b->object.variable &&
                          type_same(outermost_part(a).type, outermost_part(b).type);
    if (for_related != (is_same_object(a, b) || are_neighbours))
        return true;
    if (!for_related) {
        add_edits_for_unrelated(edits, a, b);
        return true;
    }
    if (!is_same_object(a, b)) {
        edit = edit_for_type(outermost_part(b), b);
        edit.parts_neighbours = true;
    } else if (!edit_within_object(a, b, &edit) && !edit_within_object(b, a, &edit)) {
        return false;
    }
    add_edit(edits, edit);
    return true;
}

enum language edit_language(const struct edit *edit)
{
    /* The compiler may share a scalar's entry between units of different languages. */
    return declaration_language(edit->array ? &edit->array->entry : &edit->type->entry);
}

static bool add_edits_along(const struct shared_line *line, edit_list *edits, bool for_related)
{
    const struct line_member *previous = NULL, *before = NULL; /* `before` is the last of another group. */
    bool is_complete = true;
    vector_each(member, &line->members) {
        if (member->group == NO_GROUP)
            continue;
        bool starts_group = previous && member->group != previous->group;
        before = starts_group ? previous : before;
        previous = member;
        /* In C, the members after an aligned one follow it to the new line. Rust may reorder them. */
        bool is_rust =
            member->object.type && declaration_language(&member->object.type->entry) == LANGUAGE_RUST;
        if (before && (is_rust ? member->group != 0 || starts_group : starts_group))
            is_complete &= add_edits_between(edits, before, member, for_related);
    }
    return is_complete;
}

bool fix_plan(const struct shared_line *line, edit_list *edits)
{
    /* The edits for related members come first, because they often separate the unrelated ones too. */
    return add_edits_along(line, edits, true) && add_edits_along(line, edits, false) && edits->count;
}
