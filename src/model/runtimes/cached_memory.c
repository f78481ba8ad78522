#include "model/runtimes/cached_memory.h"

#include "base/clock.h"
#include "base/map.h"

#include <unistd.h>

/* A system call costs about as much as copying a block. The number of blocks was chosen by judgement. */
enum { BLOCK_SIZE = 1024, BLOCK_COUNT = 4096 };
/*
 * The last samples of a process are handled after it has exited. Blocks that are at most this old then stand
 * in for its memory. Older ones could describe code that has been replaced since. The value was chosen by
 * judgement.
 */
#define OLDEST_BLOCK_AFTER_EXIT (200 * MILLISECOND)

struct cached_block {
    uint64_t serial, address, generation, time;
    uint8_t bytes[BLOCK_SIZE];
};

static const uint8_t *find_block(const struct cached_memory *memory, uint64_t address)
{
    struct memory_cache *cache = memory->cache;
    cache->blocks = cache->blocks ?: pages_new(BLOCK_COUNT * sizeof *cache->blocks);
    struct cached_block *block = &cache->blocks[hash_pair(address, memory->serial) % BLOCK_COUNT];
    bool is_held = block->serial == memory->serial && block->address == address;
    if (is_held && block->generation == cache->generation)
        return block->bytes;
    ssize_t size = address >> 63 ? -1 : pread(memory->descriptor, block->bytes, BLOCK_SIZE, (off_t)address);
    /* The kernel returns 0 once the address space is gone, and an error for an address that is not mapped. */
    if (size == 0 && is_held && cache->time - block->time <= OLDEST_BLOCK_AFTER_EXIT)
        return block->bytes;
    if (size != BLOCK_SIZE) {
        block->serial = size > 0 ? 0 : block->serial;
        return NULL;
    }
    block->serial = memory->serial;
    block->address = address;
    block->generation = cache->generation;
    block->time = cache->time;
    return block->bytes;
}

bool cached_memory_read(const struct cached_memory *memory, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t offset = (address + done) % BLOCK_SIZE, start = address + done - offset;
        const uint8_t *block = start ? find_block(memory, start) : NULL;
        if (!block) {
            memset(buffer, 0, size);
            return false;
        }
        part = MIN(size - done, BLOCK_SIZE - offset);
        memcpy((uint8_t *)buffer + done, block + offset, part);
    }
    return true;
}

uint64_t cached_memory_read_integer(const struct cached_memory *memory, uint64_t address, size_t size)
{
    uint64_t value = 0;
    cached_memory_read(memory, address, &value, size);
    return value;
}

bool cached_memory_read_text(const struct cached_memory *memory, uint64_t address, char *text, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, BLOCK_SIZE - (address + done) % BLOCK_SIZE);
        if (!cached_memory_read(memory, address + done, text + done, part))
            break;
        if (memchr(text + done, 0, part))
            return true;
    }
    *text = 0;
    return false;
}

void memory_cache_free(struct memory_cache *cache)
{
    pages_free(cache->blocks, BLOCK_COUNT * sizeof *cache->blocks);
    cache->blocks = NULL;
}
