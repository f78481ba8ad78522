/* Zeroed memory that never moves and is released all at once. All zeroes is the empty arena. One thread at a
 * time. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *block;
    char *next;
    size_t left;
};

/* Aligned to 8 bytes. */
NEVER_NULL void *arena_new(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_new(arena, sizeof(type)))
NEVER_NULL void *arena_copy(struct arena *arena, const void *data, size_t size);
/* Copies `length` bytes and terminates them. */
NEVER_NULL char *arena_text(struct arena *arena, const char *text, size_t length);
void arena_free(struct arena *arena);
