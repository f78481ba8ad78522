/* Sorting and searching for arrays whose items begin with a uint64_t key. */
#pragma once

#include "base/vector.h"

/* Stable, and linear in the count. */
void sort_by_key(void *items, size_t count, size_t item_size);
#define vector_sort_by_key(v) sort_by_key((v)->items, (v)->count, vector_item_size(v))

/* How many of the sorted items have a key of at most `key`. */
ALWAYS_INLINE size_t count_up_to_key(const void *items, size_t count, size_t item_size, uint64_t key)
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
#define vector_count_up_to(v, key) count_up_to_key((v)->items, (v)->count, vector_item_size(v), key)

/* The last item whose key is at most `key`, or NULL. */
#define vector_floor(v, key)                                                                                 \
    ({                                                                                                       \
        size_t below_ = vector_count_up_to(v, key);                                                          \
        below_ ? &(v)->items[below_ - 1] : NULL;                                                             \
    })
