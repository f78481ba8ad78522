/*
 * A bounds-checked reader, through which all bytes from files are parsed. A read past the end yields zeroes
 * and sets `failed`. That flag stays set, so a parser only needs to test it once per record.
 */
#pragma once

#include "base/memory.h"

struct cursor {
    const uint8_t *at, *end;
    bool swapped; /* The data's byte order is not this machine's. */
    bool failed;
};

ALWAYS_INLINE struct cursor cursor_over(struct bytes bytes, bool swapped)
{
    return (struct cursor){.at = bytes.data,
                           .end = bytes.data ? bytes.data + bytes.size : NULL,
                           .swapped = swapped,
                           .failed = false};
}

ALWAYS_INLINE size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

ALWAYS_INLINE void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Takes `size` bytes. If fewer are left, it fails and returns none. */
ALWAYS_INLINE struct bytes cursor_bytes(struct cursor *cursor, uint64_t size)
{
    struct bytes taken = {.data = cursor->at, .size = size};
    if (UNLIKELY(size > cursor_left(cursor))) {
        cursor_fail(cursor);
        taken.size = 0;
    } else if (size) {
        cursor->at += size;
    }
    return taken;
}

/*
 * Checks a count that came from the file. Returns it if that many items fit into the bytes left, and
 * otherwise fails and returns 0.
 */
ALWAYS_INLINE size_t cursor_bound(struct cursor *cursor, uint64_t count, size_t item_size)
{
    if (LIKELY(count <= cursor_left(cursor) / item_size))
        return count;
    cursor_fail(cursor);
    return 0;
}

/* Takes `size` bytes as a cursor of their own. */
ALWAYS_INLINE struct cursor cursor_narrow(struct cursor *cursor, uint64_t size)
{
    struct cursor part = cursor_over(cursor_bytes(cursor, size), cursor->swapped);
    part.failed = cursor->failed;
    return part;
}

/* A cursor over `size` bytes at `offset` in `whole`. */
static inline struct cursor cursor_at(struct bytes whole, uint64_t offset, uint64_t size, bool swapped)
{
    struct cursor cursor = cursor_over(whole, swapped);
    cursor_bytes(&cursor, offset);
    return cursor_narrow(&cursor, size);
}

static inline struct bytes cursor_rest(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_left(cursor));
}

/* Defines load_uN, which reads from any alignment, and cursor_uN. */
#define CURSOR_INTEGER(bits, swap)                                                                           \
    ALWAYS_INLINE uint##bits##_t load_u##bits(const void *at, bool swapped)                                  \
    {                                                                                                        \
        uint##bits##_t value;                                                                                \
        memcpy(&value, at, sizeof value);                                                                    \
        return UNLIKELY(swapped) ? swap(value) : value;                                                      \
    }                                                                                                        \
    ALWAYS_INLINE uint##bits##_t cursor_u##bits(struct cursor *cursor)                                       \
    {                                                                                                        \
        if (UNLIKELY(cursor_left(cursor) < (bits) / 8)) {                                                    \
            cursor_fail(cursor);                                                                             \
            return 0;                                                                                        \
        }                                                                                                    \
        cursor->at += (bits) / 8;                                                                            \
        return load_u##bits(cursor->at - (bits) / 8, cursor->swapped);                                       \
    }
CURSOR_INTEGER(8, (uint8_t))
CURSOR_INTEGER(16, __builtin_bswap16)
CURSOR_INTEGER(32, __builtin_bswap32)
CURSOR_INTEGER(64, __builtin_bswap64)

/* An unsigned LEB128 number. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Takes a NUL-terminated string. Without a NUL, it fails and returns "". */
static inline const char *cursor_text(struct cursor *cursor)
{
    const uint8_t *start = cursor->at,
                  *nul = cursor_left(cursor) ? memchr(start, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    cursor->at = nul + 1;
    return (const char *)start;
}

/* An array of 64-bit words inside a file, in the file's byte order and at any alignment. */
struct words {
    const uint8_t *data;
    uint32_t count;
    bool swapped;
};

ALWAYS_INLINE struct words cursor_words(struct cursor *cursor, uint64_t count)
{
    count = cursor_bound(cursor, count, sizeof(uint64_t));
    return (struct words){.data = cursor_bytes(cursor, count * sizeof(uint64_t)).data,
                          .count = (uint32_t)count,
                          .swapped = cursor->swapped};
}

ALWAYS_INLINE uint64_t words_at(struct words words, size_t index)
{
    return load_u64(words.data + index * sizeof(uint64_t), words.swapped);
}
