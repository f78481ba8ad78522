/*
 * Reads a running process's memory in blocks, which it keeps until `generation` changes. The process is not
 * stopped, so what is read is untrusted: any pointer may be wild, and any structure half written. A read that
 * fails gives zeroes. A generation is the time for which `generation` keeps one value. One cache serves any
 * number of processes, on one thread.
 */
#pragma once

#include "base/output.h"

/* A zeroed cache is empty. */
struct memory_cache {
    struct cached_block *blocks;
    uint64_t generation; /* Increase it to have every block read again. */
    uint64_t time;       /* when this generation began, on the monotonic clock */
};

struct cached_memory {
    struct memory_cache *cache;
    uint64_t serial; /* It tells this process's blocks from those of others. It is not 0. */
    int descriptor;  /* A file whose offsets are the process's addresses, such as /proc/PID/mem. */
};

/* Returns false unless it has all `size` bytes. */
bool cached_memory_read(const struct cached_memory *memory, uint64_t address, void *buffer, size_t size);

/* Reads a little-endian integer of up to 8 bytes. */
uint64_t cached_memory_read_integer(const struct cached_memory *memory, uint64_t address, size_t size);
#define CACHED_MEMORY_READ(type, memory, address)                                                            \
    ((type)cached_memory_read_integer(memory, address, sizeof(type)))

/* Reads a text that ends in a zero byte. Returns false, and gives "", unless it fits in `size` bytes. */
bool cached_memory_read_text(const struct cached_memory *memory, uint64_t address, char *text, size_t size);

void memory_cache_free(struct memory_cache *cache);
