/*
 * Stores each distinct string once, so that equal strings are equal pointers. Strings live as long as the
 * table. All zeroes is the empty table. One thread at a time.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"

/* 128 bits of hash. Data with equal digests is taken to be equal: no run holds enough to collide. */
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
