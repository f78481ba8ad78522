/*
 * Interns strings: each distinct string is stored once, so equal strings are equal pointers. They live as
 * long as the table. A zeroed struct is an empty table. It is not thread-safe.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"

/*
 * A 128-bit hash. Data with equal digests is taken to be equal, since a collision is far too unlikely to
 * matter.
 */
struct digest {
    uint64_t low, high;
};

struct digest digest_of(const void *data, size_t size);

struct strings {
    struct map by_digest;
    struct arena arena;
};

NEVER_NULL const char *strings_add_part(struct strings *strings, const char *text, size_t length);
NEVER_NULL const char *strings_add(struct strings *strings, const char *text);
void strings_free(struct strings *strings);
