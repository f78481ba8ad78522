/*
 * Reads another process's memory with no effect that the process could notice. Several threads may use one
 * handle at once. A handle belongs to one image: after the process has exited or called exec, it reads
 * nothing.
 */
#pragma once

#include "base/vector.h"

struct process_memory;

/* Returns NULL, with errno set, if the process is gone or this user may not trace it. */
struct process_memory *process_memory_open(int pid);
void process_memory_close(struct process_memory *memory);

struct memory_range {
    uint64_t start, end;
};

/*
 * Returns the mapping that holds `address`, or else the next one, if it is private and anonymous. Only such
 * memory is certain to involve no file or device when it is read. Otherwise the range is empty. Before
 * Linux 6.11, a mapping that holds the address may have changed during the last second.
 */
struct memory_range process_memory_find_anonymous(struct process_memory *memory, uint64_t address);
/*
 * Returns how many bytes it read. It stops at a page that is unmapped, or that userfaultfd has yet to supply.
 */
size_t process_memory_read(const struct process_memory *memory, uint64_t address, void *buffer, size_t size);
/*
 * Reads the blocks at these ascending addresses into `buffer`, one after the other, and returns how many of
 * the first it has read. This is much faster than reading each, but it would wait for userfaultfd. So give
 * only blocks that process_memory_read has recently been able to read.
 */
size_t process_memory_read_blocks(const struct process_memory *memory, const u64_vector *addresses,
                                  size_t block_size, void *buffer);
/*
 * Whether the first bytes of a stack's copy, which may be empty, still equal the memory from `start` on. That
 * is a second check, beside preemption.h, that the thread has not run.
 */
bool process_memory_still_has(const struct process_memory *memory, uint64_t start, struct bytes copy);
