#include "model/stacks/thread_memory.h"

bool thread_memory_read_beyond(const struct thread_memory *memory, uint64_t address, size_t size,
                               uint64_t *value)
{
    uint8_t word[sizeof *value] = {0};
    if (!memory->beyond || !memory->beyond->read(memory->beyond->context, address, word, size))
        return false;
    *value = load_u64(word, false);
    return true;
}
