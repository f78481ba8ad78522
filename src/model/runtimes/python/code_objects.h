/* Finds the function and the line of a CPython frame, from its code object. */
#pragma once

#include "model/runtimes/python/layout.h"

enum python_place {
    PLACE_INVALID,    /* The frame is half built, or is no frame at all. */
    PLACE_INCOMPLETE, /* The frame has not begun its own code. CPython's tracebacks leave it out too. */
    PLACE_FOUND,
};

/*
 * `frame` has the first `frame_size` bytes of a frame. With PLACE_FOUND, it sets `offset` (runtime_offset).
 */
enum python_place python_place_of(const struct interpreter_walk *walk, const uint8_t *frame,
                                  uint64_t *offset);

static inline const struct python_build *python_build_of(const struct interpreter_walk *walk)
{
    return walk->build->details;
}

static inline bool python_read(const struct interpreter_walk *walk, uint64_t address, void *buffer,
                               size_t size)
{
    return walk->memory.read(walk->memory.context, address, buffer, size);
}
