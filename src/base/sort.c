#include "base/sort.h"

/* Up to SMALL_COUNT items, insertion sort is used, since each pass of the radix sort has a fixed cost. */
enum { DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS, SMALL_COUNT = 48 };

static inline uint64_t key_at(const uint64_t *items, size_t index, size_t words)
{
    return items[index * words];
}

static void insertion_sort(uint64_t *items, size_t count, size_t words)
{
    for (size_t i = 1; i < count; i++)
        for (size_t j = i; j > 0 && key_at(items, j - 1, words) > key_at(items, j, words); j--)
            for (size_t word = 0; word < words; word++)
                SWAP(items[(j - 1) * words + word], items[j * words + word]);
}

ALWAYS_INLINE void distribute(const uint64_t *from, uint64_t *to, size_t count, size_t words, unsigned shift)
{
    size_t next[DIGIT_VALUES] = {0};
    for (size_t i = 0; i < count; i++)
        next[(key_at(from, i, words) >> shift) % DIGIT_VALUES]++;
    for (size_t digit = 0, start = 0; digit < DIGIT_VALUES; digit++) {
        size_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) {
        size_t place = next[(key_at(from, i, words) >> shift) % DIGIT_VALUES]++;
        memcpy(to + place * words, from + i * words, words * sizeof(uint64_t));
    }
}

void unchecked_sort(void *items, size_t count, size_t item_size)
{
    size_t words = item_size / sizeof(uint64_t);
    if (count <= SMALL_COUNT) {
        insertion_sort(items, count, words);
        return;
    }
    uint64_t varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= key_at(items, i, words) ^ key_at(items, 0, words);
        sorted &= key_at(items, i - 1, words) <= key_at(items, i, words);
    }
    if (sorted)
        return;
    uint64_t *spare = pages_new(count * item_size), *from = items, *to = spare;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        shift += (unsigned)__builtin_ctzll(varying >> shift);
        /* Constant sizes let the compiler replace memcpy by moves. */
        if (words == 1)
            distribute(from, to, count, 1, shift);
        else if (words == 2)
            distribute(from, to, count, 2, shift);
        else if (words == 3)
            distribute(from, to, count, 3, shift);
        else
            distribute(from, to, count, words, shift);
        SWAP(from, to);
    }
    if (from != items)
        memcpy(items, from, count * item_size);
    pages_free(spare, count * item_size);
}
