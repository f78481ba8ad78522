/* The ring buffer through which the kernel delivers an event's records. It is not thread-safe. */
#pragma once

#include "base/output.h"

#include <linux/perf_event.h>

struct ring {
    int descriptor;                       /* The event that owns the buffer. ring_close closes it. */
    struct perf_event_mmap_page *control; /* It is NULL while the ring is not mapped. */
    const uint8_t *data;
    size_t size;
    uint64_t tail;        /* The position up to which records have been read. */
    uint64_t peak_use;    /* An upper bound for the unread bytes at any time up to the last commit. */
    struct output joined; /* A copy of the current record, if that wraps around the buffer's end. */
};

/*
 * `size` is a power of two. In an overwriting ring, the kernel writes backwards and replaces the oldest
 * records.
 */
bool ring_map(struct ring *ring, size_t size, bool overwriting);
void ring_unmap(struct ring *ring);
void ring_close(struct ring *ring);

/* Returns how far the kernel has written. The acquire load makes all records before that readable. */
static inline uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Frees the space of the records that were read. The release store orders this after all reads of them. */
static inline void ring_commit(struct ring *ring)
{
    uint64_t old_tail = ring->control->data_tail;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    ring->peak_use = MAX(ring->peak_use, ring_head(ring) - old_tail);
}

/* False if a record of the largest size has always had room, so that the kernel cannot have dropped any. */
static inline bool ring_may_have_overflowed(const struct ring *ring)
{
    return ring->peak_use + UINT16_MAX >= ring->size;
}

/*
 * Gets the next record before `head`, which is valid until the next call or commit. Returns false at the end.
 */
bool ring_next(struct ring *ring, uint64_t head, struct bytes *record);

/*
 * Appends the whole records of an overwriting ring, newest first: all of them, or those since the last call.
 * `in_flight` is the most that the kernel can be writing at one time. Returns how many bytes were overwritten
 * unread.
 */
uint64_t ring_copy_newest(struct ring *ring, bool only_unread, size_t in_flight, struct output *records);
/* The most that an event can be writing to a ring of `ring_size` bytes at one time. */
size_t ring_bytes_in_flight(const struct perf_event_attr *attr, size_t ring_size);

/* Appends `size` bytes from `position` of a circular buffer. */
void ring_copy_bytes(struct bytes buffer, uint64_t position, size_t size, struct output *out);
/* How many bytes of rings this user may lock; SIZE_MAX if there is no limit. */
size_t ring_budget(void);
