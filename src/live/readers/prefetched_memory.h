/*
 * Reads many small pieces of a process's memory quickly, for a walk over an interpreter's frames that is
 * repeated at every sample. A walk mostly needs the same blocks of memory as the walk before, so those are
 * fetched ahead with one system call. Nothing that was read is kept from one walk to the next. A zeroed
 * struct is ready for use, by one thread.
 */
#pragma once

#include "base/map.h"
#include "base/output.h"
#include "kernel/tasks/process_memory.h"

struct prefetched_memory {
    const struct process_memory *process;
    struct map slots; /* Maps a block's address to its index in `blocks`, plus one. */
    VECTOR(struct prefetched_block) blocks;
    struct output bytes;
};

struct prefetched_block {
    uint64_t address;
    bool is_used;
};

/* Begins a walk. `expected` comes from prefetched_memory_end. */
void prefetched_memory_begin(struct prefetched_memory *memory, const struct process_memory *process,
                             const u64_vector *expected);
/* The `read` of a memory_reader, whose context is a `struct prefetched_memory`. */
bool prefetched_memory_read(void *context, uint64_t address, void *buffer, size_t size);
/* Ends the walk, and replaces `used` by the addresses of the blocks that it has read. */
void prefetched_memory_end(struct prefetched_memory *memory, u64_vector *used);
void prefetched_memory_free(struct prefetched_memory *memory);
