#include "binary/types/members.h"

#include "base/text.h"

/* Unions and base classes overlap, so a search branches; damaged DWARF could make it branch without end. */
enum { MOST_STEPS = 4096, DEEPEST_POINTER = 4 };

#define each_member(member, type)                                                                            \
    for (const struct member *member = (type)->members;                                                      \
         member && member < (type)->members + (type)->member_count; member++)

bool type_same(const struct type *a, const struct type *b)
{
    if (a == b || !a || !b)
        return a == b;
    return a->kind == b->kind && a->size == b->size && a->member_count == b->member_count &&
           text_equal(a->name, b->name) && (a->kind != TYPE_ARRAY || type_same(a->element, b->element));
}

/* Whether the type ends in an array of zero or one elements, which may continue past its declared end. */
static bool is_open_ended(const struct type *type)
{
    while (type->kind == TYPE_STRUCT && type->member_count)
        type = type->members[type->member_count - 1].type;
    return type->kind == TYPE_ARRAY && type->size <= type->element->size;
}

static bool overlaps(const struct type *type, const struct member *member, uint64_t offset, uint64_t size)
{
    bool is_last = member == &type->members[type->member_count - 1];
    return !member->type->is_empty && offset + size > member->offset &&
           (offset < member->offset + member->size || (is_last && is_open_ended(member->type)));
}

static bool holds(const struct type *outer, uint64_t offset, const struct type *inner, int *steps)
{
    if (!offset && type_same(outer, inner))
        return true;
    if (outer->kind == TYPE_ARRAY)
        return holds(outer->element, offset % outer->element->size, inner, steps);
    each_member(member, outer)
        if (overlaps(outer, member, offset, 1) && ++*steps < MOST_STEPS &&
            holds(member->type, offset - member->offset, inner, steps))
            return true;
    return false;
}

bool type_holds(const struct type *outer, uint64_t offset, const struct type *inner)
{
    return (offset < outer->size || is_open_ended(outer)) && holds(outer, offset, inner, &(int){0});
}

const struct member *type_member_at(const struct type *type, uint64_t offset)
{
    const struct member *found = NULL;
    each_member(member, type) {
        if (!overlaps(type, member, offset, 1))
            continue;
        if (found)
            return NULL;
        found = member;
    }
    return found;
}

/*
 * Moves to the member or element at *offset, and makes the offset relative to it. Returns NULL if there is
 * none.
 */
static struct type *descend(const struct type *type, uint64_t *offset)
{
    if (type->kind == TYPE_ARRAY) {
        *offset %= type->element->size;
        return type->element;
    }
    const struct member *member = type_member_at(type, *offset);
    *offset -= member ? member->offset : 0;
    return member ? member->type : NULL;
}

struct type *type_pointer_at(struct type *type, uint64_t offset)
{
    while (type && type->kind != TYPE_POINTER)
        type = descend(type, &offset);
    return offset ? NULL : type;
}

uint64_t type_array_stride(const struct type *type, uint64_t offset, uint64_t stride)
{
    for (; type; type = descend(type, &offset))
        if (type->kind == TYPE_ARRAY && stride % type->element->size == 0)
            return type->element->size;
    return 0;
}

static const char *name_or_kind(const struct type *type)
{
    if (!type)
        return "void";
    if (*type->name)
        return type->name;
    if (type->kind == TYPE_FUNCTION)
        return "function";
    return type->kind == TYPE_UNION ? "union" : "struct";
}

void type_describe(struct type_table *table, struct type *type, struct output *out)
{
    const struct type *array = type;
    size_t stars = 0;
    while (type && type->kind == TYPE_ARRAY)
        type = type->element;
    for (; type && type->kind == TYPE_POINTER && !*type->name && stars < DEEPEST_POINTER; stars++)
        type = type_target(table, type);
    while (type && type->kind == TYPE_ARRAY)
        type = type->element;
    output_text(out, name_or_kind(type));
    output_repeat(out, ' ', stars > 0);
    output_repeat(out, '*', stars);
    for (; array && array->element; array = array->element)
        output_format(out, "[%.0llu]", (unsigned long long)(array->size / array->element->size));
}

struct search {
    struct type_table *table;
    const struct typed_access *access;
    uint64_t size;
    touched_members *touched;
    struct output path;
    int steps;
};

/* How far the search has descended. The name so far is the search's `path` from `name_start` on. */
struct position {
    uint64_t base; /* the offset of the current type in the object */
    size_t name_start, owner_end;
    uint64_t named_offset, named_size; /* the bytes that the name stands for */
    bool is_users;                     /* The name has a part that the program's author chose. */
    bool has_owner;                    /* That part is a struct or a member, not just a variable. */
};

static void visit(struct search *search, struct type *type, struct position at);

static void report(struct search *search, struct position at)
{
    const char *name = output_string(&search->path) + at.name_start;
    touched_members *touched = search->touched;
    if (!*name || (touched->count && text_equal(vector_last(touched)->name, name)))
        return;
    struct arena *arena = &search->table->arena;
    vector_push(touched,
                (struct touched_member){.name = arena_text(arena, name, strlen(name)),
                                        .owner = arena_text(arena, name, at.owner_end - at.name_start),
                                        .offset = at.named_offset,
                                        .size = at.named_size});
}

static void visit_elements(struct search *search, const struct type *type, struct position at)
{
    uint64_t size = type->element->size, offset = search->access->offset;
    uint64_t first = subtract_saturating(offset, at.base) / size,
             last = (offset + search->size - 1 - at.base) / size;
    /* A flexible array of bytes is raw storage, so a wider access to it is to some other object. */
    if (size == 1 && type->size <= size && search->size > 1)
        return;
    if (type->size > size)
        last = MIN(last, type->size / size - 1);
    if (search->access->indexed)
        last = MIN(last, first + 1);
    size_t length = search->path.size;
    for (uint64_t i = first; i <= last; i++, search->path.size = length) {
        struct position element = at;
        element.base = element.named_offset = at.base + i * size;
        element.named_size = size;
        if (search->access->indexed)
            output_text(&search->path, "[]");
        else
            output_format(&search->path, "[%llu]", (unsigned long long)i);
        visit(search, type->element, element);
    }
}

static void visit_member(struct search *search, const struct type *type, const struct member *member,
                         struct position at)
{
    size_t length = search->path.size;
    at.base += member->offset;
    /* A library's member is named only if nothing else names the place, and it is not the type's only one. */
    bool is_informative = !type->is_library || (!at.is_users && type->member_count > 1);
    if (member->name && (search->access->in_full || is_informative)) {
        bool is_tuple_field = text_after(member->name, "__") && member->name[2] <= '9';
        output_format(&search->path, ".%s", member->name + (is_tuple_field ? 2 : 0));
        at.named_offset = at.base;
        at.named_size = member->size;
        at.is_users |= !type->is_library;
        at.has_owner |= !type->is_library;
    }
    visit(search, member->type, at);
    search->path.size = length;
}

static bool has_leaf(const struct type *type, uint64_t offset, uint64_t size)
{
    while (type && (type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT))
        type = descend(type, &offset);
    return type && (type->kind == TYPE_UNION || (!offset && type->size == size));
}

/* The width of the access may show which member is meant. If it does not, the name ends at the union. */
static void visit_union(struct search *search, const struct type *type, struct position at, uint64_t offset)
{
    const struct member *fitting = NULL;
    size_t fits = 0, listed = 0, length = search->path.size;
    each_member(member, type)
        if (overlaps(type, member, offset, 1) && has_leaf(member->type, offset, search->size) && !fits++)
            fitting = member;
    if (fits == 1) {
        visit_member(search, type, fitting, at);
        return;
    }
    bool is_anonymous = at.named_offset != at.base || at.named_size != type->size || length == at.owner_end;
    each_member(member, type)
        if (is_anonymous && !type->is_library && member->name && overlaps(type, member, offset, 1))
            output_format(&search->path, "%c%s", listed++ ? '|' : '.', member->name);
    if (listed) {
        at.named_offset = at.base;
        at.named_size = type->size;
    }
    if (listed || !is_anonymous || type->is_library)
        report(search, at);
    search->path.size = length;
}

static void visit(struct search *search, struct type *type, struct position at)
{
    if (++search->steps > MOST_STEPS)
        return;
    /* A name begins at the program's own outermost struct, whatever array or library wrapper holds that. */
    if (type->member_count && *type->name && !type->is_library && !at.has_owner) {
        at.name_start = search->path.size + 1;
        output_format(&search->path, " %s", type->name);
        at.owner_end = search->path.size;
        at.is_users = at.has_owner = true;
    }
    uint64_t offset = subtract_saturating(search->access->offset, at.base),
             size = search->access->offset + search->size - at.base - offset;
    if (type->kind == TYPE_ARRAY)
        visit_elements(search, type, at);
    else if (type->kind == TYPE_UNION)
        visit_union(search, type, at, offset);
    else if (!type->member_count)
        report(search, at);
    else
        each_member(member, type)
            if (overlaps(type, member, offset, size))
                visit_member(search, type, member, at);
}

void members_touched(struct type_table *table, const struct typed_access *access, uint64_t size,
                     touched_members *touched)
{
    struct type *type = access->type;
    struct search search = {.table = table, .access = access, .size = MAX(size, 1), .touched = touched};
    if (!type || (access->offset >= type->size && !is_open_ended(type)))
        return;
    if (access->variable)
        output_text(&search.path, access->variable);
    else
        type_describe(table, type->kind == TYPE_ARRAY ? type->element : type, &search.path);
    struct position at = {
        .owner_end = search.path.size, .named_size = type->size, .is_users = access->variable};
    if (!access->variable && (type->kind == TYPE_SCALAR || type->kind == TYPE_POINTER))
        output_text(&search.path, "[]");
    visit(&search, type, at);
    output_free(&search.path);
}
