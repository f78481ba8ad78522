#include "live/readers/prefetched_memory.h"

#include "base/sort.h"

/*
 * A block never spans two pages. Its size was chosen by judgement: it holds most objects whole. Beyond
 * MOST_BLOCKS, which bounds the memory, each piece is read by itself.
 */
enum { BLOCK_SIZE = 512, MOST_BLOCKS = 8192 };

static void add_block(struct prefetched_memory *memory, uint64_t address)
{
    vector_push(&memory->blocks, (struct prefetched_block){.address = address});
    map_put(&memory->slots, address, 0)->value = memory->blocks.count;
    memory->bytes.size += BLOCK_SIZE;
}

void prefetched_memory_begin(struct prefetched_memory *memory, const struct process_memory *process,
                             const u64_vector *expected)
{
    memory->process = process;
    memory->blocks.count = memory->bytes.size = 0;
    size_t count = process_memory_read_blocks(process, expected, BLOCK_SIZE,
                                              output_room(&memory->bytes, expected->count * BLOCK_SIZE));
    for (size_t i = 0; i < count; i++)
        add_block(memory, expected->items[i]);
}

static const char *find_block(struct prefetched_memory *memory, uint64_t address)
{
    uint64_t slot = map_get(&memory->slots, address, 0);
    if (!slot) {
        if (process_memory_read(memory->process, address, output_room(&memory->bytes, BLOCK_SIZE),
                                BLOCK_SIZE) != BLOCK_SIZE)
            return NULL;
        add_block(memory, address);
        slot = memory->blocks.count;
    }
    memory->blocks.items[slot - 1].is_used = true;
    return memory->bytes.data + (slot - 1) * BLOCK_SIZE;
}

bool prefetched_memory_read(void *context, uint64_t address, void *buffer, size_t size)
{
    struct prefetched_memory *memory = context;
    if (memory->blocks.count >= MOST_BLOCKS)
        return process_memory_read(memory->process, address, buffer, size) == size;
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % BLOCK_SIZE;
        const char *block = find_block(memory, address + done - offset);
        if (!block)
            return false;
        part = MIN(size - done, BLOCK_SIZE - offset);
        /* GCC would turn a memcpy of a bounded size into `rep movs`, which is slow for a few bytes. */
        memmove((char *)buffer + done, block + offset, part);
    }
    return true;
}

void prefetched_memory_end(struct prefetched_memory *memory, u64_vector *used)
{
    used->count = 0;
    vector_each(block, &memory->blocks) {
        map_remove(&memory->slots, block->address, 0);
        if (block->is_used && used->count < MOST_BLOCKS / 2)
            vector_push(used, block->address);
    }
    numbers_sort(used);
}

void prefetched_memory_free(struct prefetched_memory *memory)
{
    map_free(&memory->slots);
    vector_free(&memory->blocks);
    output_free(&memory->bytes);
}
