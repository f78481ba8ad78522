#include "binary/types/typed_value.h"

#define UNKNOWN ((struct value){0})
enum { LARGEST_STRIDE = 1 << 30 };

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static uint32_t common_stride(uint64_t a, uint64_t b)
{
    while (b) {
        a %= b;
        SWAP(a, b);
    }
    return a > LARGEST_STRIDE ? 1 : (uint32_t)a;
}

bool value_equal(struct value a, struct value b)
{
    return a.kind == b.kind && a.type == b.type && a.offset == b.offset && a.stride == b.stride;
}

/* In a sum, an unknown value is treated as an arbitrary number. */
static struct value as_term(struct value value)
{
    return value.kind == VALUE_UNKNOWN ? (struct value){.stride = 1, .kind = VALUE_NUMBER} : value;
}

struct value value_add(struct value a, struct value b)
{
    a = as_term(a);
    b = as_term(b);
    if (a.kind == VALUE_NUMBER)
        SWAP(a, b);
    if (b.kind != VALUE_NUMBER)
        return UNKNOWN;
    a.offset = (int64_t)((uint64_t)a.offset + (uint64_t)b.offset);
    a.stride = common_stride(a.stride, b.stride);
    return a;
}

struct value value_multiply(struct value value, int64_t factor)
{
    if (factor == 1)
        return value;
    value = as_term(value.kind == VALUE_NUMBER ? value : UNKNOWN);
    value.offset = (int64_t)((uint64_t)value.offset * (uint64_t)factor);
    value.stride = common_stride(value.stride * magnitude(factor), 0);
    return value;
}

static uint64_t distance(struct value from, struct value to)
{
    return (uint64_t)to.offset - (uint64_t)from.offset;
}

/* Whether the object that `inner` points into is a part of the one that `outer` points into. */
static bool encloses(struct value outer, struct value inner)
{
    struct typed_access start = value_access((struct value){.type = outer.type,
                                                            .offset = (int64_t)distance(inner, outer),
                                                            .stride = outer.stride,
                                                            .kind = VALUE_POINTER});
    return start.type && type_holds(start.type, start.offset, inner.type);
}

static bool is_null(struct value value)
{
    return value.kind == VALUE_NUMBER && !value.offset && !value.stride;
}

/* Of two pointers to different types, the one to the inner type is true on both paths. */
static struct value inner_pointer(struct value a, struct value b)
{
    if (a.type->kind == TYPE_POINTER && b.type->kind == TYPE_POINTER)
        return UNKNOWN;
    if (encloses(a, b))
        return b;
    return encloses(b, a) ? a : UNKNOWN;
}

struct value value_merge(struct value a, struct value b)
{
    if (value_equal(a, b) || (a.kind == VALUE_POINTER && is_null(b)))
        return a;
    if (b.kind == VALUE_POINTER && is_null(a))
        return b;
    if (a.kind != b.kind || a.kind == VALUE_FRAME)
        return UNKNOWN;
    if (a.kind == VALUE_POINTER &&
        (!type_same(a.type, b.type) || (a.type->kind == TYPE_POINTER && a.type != b.type)))
        return inner_pointer(a, b);
    /* Two addresses may be those of two variables. */
    if (a.kind == VALUE_STATIC && a.offset != b.offset)
        return UNKNOWN;
    a.stride = common_stride(common_stride(a.stride, b.stride), magnitude((int64_t)distance(a, b)));
    return a;
}

struct value value_refine(struct value followed, struct value declared)
{
    if (followed.kind == VALUE_FRAME || (followed.kind == VALUE_STATIC && !followed.stride))
        return followed;
    if (followed.kind != VALUE_POINTER || type_same(followed.type, declared.type))
        return declared;
    /* A pointer to bytes says little about what they are. */
    bool is_bytes = declared.type->size <= 1 && followed.type->member_count && value_access(followed).type;
    return is_bytes || encloses(followed, declared) ? followed : declared;
}

struct typed_access value_access(struct value pointer)
{
    struct type *type = pointer.type;
    int64_t size = (int64_t)type->size;
    if (!size)
        return (struct typed_access){0};
    /*
     * An offset past the end of a struct may be in the next array element or in an enclosing struct. Only a
     * stride shows that it is an array.
     */
    bool is_in_array = (pointer.stride || !type->member_count) && pointer.stride % type->size == 0;
    bool is_in_member = pointer.stride && pointer.offset >= 0 &&
                        type_array_stride(type, (uint64_t)pointer.offset, pointer.stride);
    if (is_in_member)
        return (struct typed_access){.type = type, .offset = (uint64_t)pointer.offset, .indexed = true};
    if (is_in_array)
        return (struct typed_access){.type = type,
                                     .offset = (uint64_t)((pointer.offset % size + size) % size)};
    return (struct typed_access){.type = pointer.stride || pointer.offset < 0 ? NULL : type,
                                 .offset = (uint64_t)pointer.offset};
}
