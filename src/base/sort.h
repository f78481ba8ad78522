/*
 * Radix sort and binary search by a 64-bit key.
 *
 * Both read the key from the first eight bytes of each item, so that one function serves every type. The
 * caller names the member that it means, and the compiler checks that this is a uint64_t and comes first.
 */
#pragma once

#include "base/vector.h"

#define ASSERT_KEY_COMES_FIRST(items, member)                                                                \
    _Static_assert(offsetof(__typeof__(*(items)), member) == 0 &&                                            \
                       _Generic((items)->member, uint64_t : 1, default : 0) &&                               \
                       sizeof *(items) % sizeof(uint64_t) == 0,                                              \
                   "the key must be the first member and a uint64_t, and the struct must not be packed")

/* These two cannot check the layout of the items. Use the macros and functions below them. */
void unchecked_sort(void *items, size_t count, size_t item_size);

ALWAYS_INLINE size_t unchecked_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
    if (!count)
        return 0;
    const char *first = items;
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        low += *(const uint64_t *)(first + (low + half) * item_size) <= key ? half : 0;
        count -= half;
    }
    return low + (*(const uint64_t *)(first + low * item_size) <= key);
}

/* Sorts structs by ascending `member`. The sort is stable, and its time is linear in the count. */
#define sort_by_key(items, count, member)                                                                    \
    ({                                                                                                       \
        ASSERT_KEY_COMES_FIRST(items, member);                                                               \
        unchecked_sort(items, count, sizeof *(items));                                                       \
    })
#define vector_sort_by_key(v, member) sort_by_key((v)->items, (v)->count, member)

/* Counts the structs whose `member` is at most `key`. They must be sorted by it. */
#define count_up_to_key(items, count, member, key)                                                           \
    ({                                                                                                       \
        ASSERT_KEY_COMES_FIRST(items, member);                                                               \
        unchecked_count_up_to(items, count, sizeof *(items), key);                                           \
    })
#define vector_count_up_to(v, member, key) count_up_to_key((v)->items, (v)->count, member, key)

/* The last struct whose `member` is at most `key`, or NULL. */
#define vector_floor(v, member, key)                                                                         \
    ({                                                                                                       \
        size_t below_ = vector_count_up_to(v, member, key);                                                  \
        below_ ? &(v)->items[below_ - 1] : NULL;                                                             \
    })

/* The same three operations for plain numbers. */
static inline void numbers_sort(u64_vector *numbers)
{
    unchecked_sort(numbers->items, numbers->count, sizeof *numbers->items);
}

ALWAYS_INLINE size_t numbers_count_up_to(const uint64_t *numbers, size_t count, uint64_t key)
{
    return unchecked_count_up_to(numbers, count, sizeof *numbers, key);
}

static inline const uint64_t *numbers_floor(const u64_vector *numbers, uint64_t key)
{
    size_t below = numbers_count_up_to(numbers->items, numbers->count, key);
    return below ? &numbers->items[below - 1] : NULL;
}
