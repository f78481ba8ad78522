/*
 * The functions of language runtimes, such as Java methods, that a recording has seen.
 *
 * They have no lasting address, so each gets a number. A frame in one is an offset in a synthetic mapping
 * that is named after its runtime: the upper bits of the offset are the number, and the lower ones the line.
 * The recorder adds functions as it meets them, and a reader gets them from BLOCK_RUNTIME_FUNCTIONS. Any
 * thread may use the table. A zeroed table is empty.
 */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "base/output.h"
#include "base/workers.h"

enum { RUNTIME_LINE_BITS = 20, RUNTIME_FUNCTION_BITS = 20 };
#define RUNTIME_MAPPING_SIZE (1ULL << (RUNTIME_FUNCTION_BITS + RUNTIME_LINE_BITS))
/* This number stands for frames that could not be read. */
enum { RUNTIME_NOT_CAPTURED = 0 };

struct runtime_function {
    const char *name;
    const char *file; /* "" if it is not known */
};

struct runtime_functions {
    pthread_mutex_t lock;
    struct map by_number, by_digest;
    struct arena arena;
};

/* Packs a function's number and a line into an offset. A line that does not fit becomes 0, for unknown. */
static inline uint64_t runtime_offset(uint32_t number, uint32_t line)
{
    return (uint64_t)number << RUNTIME_LINE_BITS | (line >> RUNTIME_LINE_BITS ? 0 : line);
}

static inline uint32_t runtime_line(uint64_t offset)
{
    return offset & ((1U << RUNTIME_LINE_BITS) - 1);
}

/* Returns the function's number, or RUNTIME_NOT_CAPTURED if the table is full. The texts are copied. */
uint32_t runtime_functions_add(struct runtime_functions *functions, struct runtime_function function);
/* The function at an offset, or NULL. */
const struct runtime_function *runtime_function_at(struct runtime_functions *functions, uint64_t offset);
/* Appends a block with the functions at the offsets that are the keys of `offsets`, if there are any. */
void runtime_functions_write(struct runtime_functions *functions, const struct map *offsets,
                             struct output *blocks);
/* Adds the functions in such a block, which must outlive the table. */
void runtime_functions_read(struct runtime_functions *functions, struct cursor block);
void runtime_functions_free(struct runtime_functions *functions);
