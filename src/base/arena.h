/*
 * An arena allocator: zeroed memory that never moves and is freed all at once. A zeroed struct is an empty
 * arena. It is not thread-safe.
 */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *block; /* the newest block, which links to the older ones */
    char *next;                /* its unused part */
    size_t left;
};

/* Returns zeroed memory that is aligned to 8 bytes. */
NEVER_NULL void *arena_new(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_new(arena, sizeof(type)))
NEVER_NULL void *arena_copy(struct arena *arena, const void *data, size_t size);
/* Copies `length` bytes and appends a NUL. */
NEVER_NULL char *arena_text(struct arena *arena, const char *text, size_t length);
void arena_free(struct arena *arena);
