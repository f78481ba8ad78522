/*
 * Reads another process's memory with no effect that the process could notice. Several threads may use one
 * handle at once. A handle belongs to one image: after the process has exited or called exec, it reads
 * nothing.
 */
#pragma once

#include "base/memory.h"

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
/* Returns how many bytes it read. It stops at a page that is unmapped, or that userfaultfd has yet to supply.
 */
size_t process_memory_read(const struct process_memory *memory, uint64_t address, void *buffer, size_t size);
