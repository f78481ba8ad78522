/*
 * Identifies a cache line across processes. A line of shared memory has the same key wherever it is mapped.
 * Lines of private memory in different processes have different keys, even at the same address.
 */
#pragma once

#include "model/stacks/resolver.h"

/* The sizes of cache lines in bytes. The largest is that of Fujitsu's A64FX. */
enum { SMALLEST_LINE = 32, USUAL_LINE = 64, LARGEST_LINE = 256 };

/* Returns `size` if a cache line can have it. */
static inline unsigned line_size_or_usual(uint64_t size)
{
    return size >= SMALLEST_LINE && size <= LARGEST_LINE && !(size & (size - 1)) ? (unsigned)size
                                                                                 : USUAL_LINE;
}

struct line_key {
    uint64_t memory; /* identifies the address space or the shared file */
    uint64_t line;   /* the line's number in that memory */
    bool mapped;     /* The address lies in a known mapping. */
};

/* The key for an address in the resolver's current task. `physical` is 0 if it is not known. */
ALWAYS_INLINE struct line_key line_key_of(struct resolver *resolver, unsigned line_size, uint64_t address,
                                          uint64_t physical)
{
    enum { KERNEL_MEMORY = 1, PHYSICAL_MEMORY, FIRST_PROCESS };
    int shift = __builtin_ctz(line_size);
    if ((int64_t)address < 0)
        return (struct line_key){
            .memory = KERNEL_MEMORY, .line = address >> shift, .mapped = resolver->machine->kernel->start};
    const struct span *span = resolver_span(resolver, address, false);
    const struct object *object = span->owner;
    if (object->kind == OBJECT_SHARED) {
        /* One file may be mapped by several paths. */
        const struct inode_identity *inode = &object->inode;
        uint64_t file = hash_pair(inode->number, (uint64_t)inode->major << 32 | inode->minor);
        return (struct line_key){.memory = inode->number ? file : (uintptr_t)object,
                                 .line = (address + span->bias) >> shift,
                                 .mapped = true};
    }
    if (object->kind == OBJECT_NOWHERE && physical)
        return (struct line_key){.memory = PHYSICAL_MEMORY, .line = physical >> shift};
    return (struct line_key){.memory = (uintptr_t)resolver->task.space
                                           ?: (uint32_t)resolver->task.pid + FIRST_PROCESS,
                             .line = address >> shift,
                             .mapped = object->kind != OBJECT_NOWHERE};
}

/* Some bytes, counted from the start of a line. They may reach beyond it. */
struct byte_range {
    int64_t first, end;
};

static inline struct byte_range range_of(int64_t first, uint64_t size)
{
    return (struct byte_range){.first = first, .end = first + (int64_t)size};
}

static inline bool ranges_overlap(struct byte_range a, struct byte_range b)
{
    return MAX(a.first, b.first) < MIN(a.end, b.end);
}
