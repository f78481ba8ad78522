/*
 * Records what was mapped at each address at each time. The addresses are divided into segments, and each
 * segment has a stack of layers, the newest on top. Ranges must be added in time order. A zeroed struct is
 * empty. Threads may share a timeline that nobody changes.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

/* One mapping of a segment, from the time `born` until the next layer covers it. */
struct layer {
    uint64_t born;
    void *owner;
    uint64_t bias;                         /* address + bias = offset in the owner */
    const struct layer *below, *far_below; /* a skip list, for places that are reused very often */
    uint32_t depth;
};

struct segment {
    uint64_t start;
    const struct layer *top;
};

struct timeline {
    /* Each segment ends where the next starts. */
    VECTOR(struct segment) segments;
    struct arena layers;
    size_t layer_count;
};

/* The answer to a lookup, and the addresses and times for which it holds (all bounds inclusive). */
struct span {
    uint64_t first, last, from, until;
    void *owner; /* NULL: nothing was there */
    uint64_t bias;
};

/* Divides an empty timeline at these addresses in advance, so that adding many ranges needs no insertions. */
void timeline_prepare(struct timeline *timeline, u64_vector *bounds);
void timeline_add(struct timeline *timeline, uint64_t start, uint64_t size, uint64_t born, void *owner,
                  uint64_t bias);
struct span timeline_find(const struct timeline *timeline, uint64_t address, uint64_t time);
/* Drops the layers that had been replaced before `time`. */
void timeline_forget_before(struct timeline *timeline, uint64_t time);
void timeline_free(struct timeline *timeline);

ALWAYS_INLINE bool span_holds(const struct span *span, uint64_t address, uint64_t time)
{
    return address - span->first <= span->last - span->first && time - span->from <= span->until - span->from;
}
