/*
 * Identifies a cache line across processes. A line of shared memory has the same key wherever it is mapped.
 * Lines of private memory in different processes have different keys, even at the same address.
 */
#pragma once

#include "model/stacks/resolver.h"

enum { LINE_SIZE = 64 };

struct line_key {
    uint64_t memory; /* identifies the address space or the shared file */
    uint64_t line;   /* the line's number in that memory */
    bool mapped;     /* The address lies in a known mapping. */
};

/* The key for an address in the resolver's current task. `physical` is 0 if it is not known. */
ALWAYS_INLINE struct line_key line_key_of(struct resolver *resolver, uint64_t address, uint64_t physical)
{
    enum { KERNEL_MEMORY = 1, PHYSICAL_MEMORY, FIRST_PROCESS };
    if ((int64_t)address < 0)
        return (struct line_key){
            .memory = KERNEL_MEMORY, .line = address / LINE_SIZE, .mapped = resolver->machine->kernel->start};
    const struct span *span = resolver_span(resolver, address, false);
    const struct object *object = span->owner;
    if (object->kind == OBJECT_SHARED) {
        /* One file may be mapped by several paths. */
        const struct inode_identity *inode = &object->inode;
        uint64_t file = hash_pair(inode->number, (uint64_t)inode->major << 32 | inode->minor);
        return (struct line_key){.memory = inode->number ? file : (uintptr_t)object,
                                 .line = (address + span->bias) / LINE_SIZE,
                                 .mapped = true};
    }
    if (object->kind == OBJECT_NOWHERE && physical)
        return (struct line_key){.memory = PHYSICAL_MEMORY, .line = physical / LINE_SIZE};
    return (struct line_key){.memory = (uintptr_t)resolver->task.space
                                           ?: (uint32_t)resolver->task.pid + FIRST_PROCESS,
                             .line = address / LINE_SIZE,
                             .mapped = object->kind != OBJECT_NOWHERE};
}

/* A mask with one bit for each byte of the line that an access covers. */
static inline uint64_t line_bytes(int64_t offset, uint64_t size)
{
    int64_t first = MAX(offset, 0), end = MIN(offset + (int64_t)size, LINE_SIZE);
    return end <= first ? 0 : UINT64_MAX >> (LINE_SIZE - (end - first)) << first;
}
