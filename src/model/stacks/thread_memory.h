/*
 * A thread's memory as it was at the moment for which its stack is unwound. The unwinder reads through this
 * interface alone, so it does not matter to it whether the kernel copied the bytes or the recorder read them.
 */
#pragma once

#include "base/cursor.h"

/*
 * Supplies memory that is not in the copy of the stack. It must give only bytes that cannot have changed
 * since that moment, such as those that were read while the thread provably did not run.
 */
struct memory_reader {
    /* Returns false unless it has all `size` bytes. */
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

struct thread_memory {
    struct bytes copy;                  /* the copy of the stack, from the stack pointer upwards */
    uint64_t start;                     /* the address from which it was copied */
    const struct memory_reader *beyond; /* for all other addresses; may be NULL */
};

/* The slow path of thread_memory_read. */
bool thread_memory_read_beyond(const struct thread_memory *memory, uint64_t address, size_t size,
                               uint64_t *value);

/* Reads a little-endian word of 4 or 8 bytes. If it is not available, `value` is left unchanged. */
ALWAYS_INLINE bool thread_memory_read(const struct thread_memory *memory, uint64_t address, size_t size,
                                      uint64_t *value)
{
    uint64_t offset = address - memory->start;
    if (UNLIKELY(offset > memory->copy.size || memory->copy.size - offset < size))
        return thread_memory_read_beyond(memory, address, size, value);
    const uint8_t *word = memory->copy.data + offset;
    *value = size == sizeof(uint64_t) ? load_u64(word, false) : load_u32(word, false);
    return true;
}
