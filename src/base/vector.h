/*
 * A typed growing array. A zeroed struct is an empty vector. Growing moves the items, which invalidates
 * pointers to them.
 */
#pragma once

#include "base/memory.h"

#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;
typedef VECTOR(int) int_vector;
/* Owns its strings: see text_list_free. */
typedef VECTOR(char *) text_list;

/* Frees a vector's items at the end of its scope. */
#define AUTO_VECTOR CLEANUP(pointer_release)
_Static_assert(offsetof(u64_vector, items) == 0, "AUTO_VECTOR frees the pointer at the start of a vector");

#define vector_item_size(v) sizeof(__typeof__(*(v)->items))

#define vector_reserve(v, wanted)                                                                            \
    do {                                                                                                     \
        size_t wanted_ = (wanted);                                                                           \
        if (UNLIKELY(wanted_ > (v)->capacity || !(v)->items)) {                                              \
            (v)->capacity = MAX(MAX(wanted_, 4), 2 * (v)->capacity);                                         \
            (v)->items = memory_resize((v)->items, (v)->capacity, vector_item_size(v));                      \
        }                                                                                                    \
    } while (0)

/* Appends the item, given as a value or a compound literal, and yields its address. */
#define vector_push(v, ...)                                                                                  \
    ({                                                                                                       \
        __typeof__(*(v)->items) pushed_ = __VA_ARGS__;                                                       \
        vector_reserve(v, (v)->count + 1);                                                                   \
        (v)->items[(v)->count] = pushed_;                                                                    \
        &(v)->items[(v)->count++];                                                                           \
    })

#define vector_append(v, source, source_count)                                                               \
    do {                                                                                                     \
        size_t added_ = (source_count);                                                                      \
        vector_reserve(v, (v)->count + added_);                                                              \
        if (added_)                                                                                          \
            memcpy((v)->items + (v)->count, source, added_ * vector_item_size(v));                           \
        (v)->count += added_;                                                                                \
    } while (0)

/* Grows the vector to at least `size` items; the new ones are zero. */
#define vector_extend(v, size)                                                                               \
    do {                                                                                                     \
        size_t size_ = (size);                                                                               \
        if (size_ > (v)->count || !(v)->items) {                                                             \
            vector_reserve(v, size_);                                                                        \
            memset((v)->items + (v)->count, 0, (size_ - (v)->count) * vector_item_size(v));                  \
            (v)->count = size_;                                                                              \
        }                                                                                                    \
    } while (0)

/* Removes `removed` items at `index` and leaves room for `added` there. */
#define vector_splice(v, index, removed, added)                                                              \
    do {                                                                                                     \
        size_t at_ = (index), removed_ = (removed), room_ = (added);                                         \
        vector_reserve(v, (v)->count - removed_ + room_);                                                    \
        memmove((v)->items + at_ + room_, (v)->items + at_ + removed_,                                       \
                ((v)->count - at_ - removed_) * vector_item_size(v));                                        \
        (v)->count = (v)->count - removed_ + room_;                                                          \
    } while (0)

#define vector_last(v) (&(v)->items[(v)->count - 1])

#define vector_each(item, v)                                                                                 \
    for (__typeof__(*(v)->items) *item = (v)->items; item && item < (v)->items + (v)->count; item++)

#define vector_sort(v, compare)                                                                              \
    do {                                                                                                     \
        if ((v)->count > 1)                                                                                  \
            qsort((v)->items, (v)->count, vector_item_size(v), compare);                                     \
    } while (0)

#define vector_free(v)                                                                                       \
    do {                                                                                                     \
        free((v)->items);                                                                                    \
        (v)->items = NULL;                                                                                   \
        (v)->count = (v)->capacity = 0;                                                                      \
    } while (0)

static inline void text_list_free(text_list *list)
{
    vector_each(text, list)
        free(*text);
    vector_free(list);
}

static inline bool int_vector_has(const int_vector *numbers, int number)
{
    vector_each(each, numbers)
        if (*each == number)
            return true;
    return false;
}
