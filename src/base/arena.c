#include "base/arena.h"

#ifdef FUZZING
/* A block for each object lets AddressSanitizer see its bounds. */
enum { FIRST_BLOCK = 0, LARGEST_BLOCK = 0 };
#else
/* Blocks double in size up to one huge page. */
enum { FIRST_BLOCK = 512, LARGEST_BLOCK = 2 << 20 };
#endif

struct arena_block {
    struct arena_block *previous;
    size_t size;
    char data[];
};

void *arena_new(struct arena *arena, size_t size)
{
    size = round_up(size, 8);
    if (size > arena->left || !arena->block) {
        size_t block_size = arena->block ? MIN(2 * arena->block->size, LARGEST_BLOCK) : FIRST_BLOCK;
        block_size = MAX(block_size, size + sizeof(struct arena_block));
        struct arena_block *block = pages_new(block_size);
        block->previous = arena->block;
        block->size = block_size;
        *arena = (struct arena){
            .block = block, .next = block->data, .left = block_size - sizeof(struct arena_block)};
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_new(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_new(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->block, *previous; block; block = previous) {
        previous = block->previous;
        pages_free(block, block->size);
    }
    *arena = (struct arena){0};
}
