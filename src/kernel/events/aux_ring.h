/* The AUX area of an event: a second buffer, into which hardware writes a trace. It is not thread-safe. */
#pragma once

#include "kernel/events/ring.h"

struct aux_ring {
    /* The event's ordinary ring. Its control page also holds the AUX area's head and tail. */
    struct ring records;
    struct bytes data;
    uint64_t tail; /* How many bytes of the trace have been read. */
    /* The position in the trace at which the last aux_ring_take found the buffer full, or 0. */
    uint64_t filled_at;
};

/*
 * `records` must be mapped already. An overwriting buffer never stops the trace, and keeps its newest part.
 */
bool aux_ring_map(struct aux_ring *ring, size_t size, bool overwriting);
void aux_ring_unmap(struct aux_ring *ring);
/*
 * Appends the unread bytes and frees their space for the kernel. Returns their position in the whole trace.
 */
uint64_t aux_ring_take(struct aux_ring *ring, struct output *out);
/* Appends all that an overwriting buffer holds, oldest first. Its event must be disabled meanwhile. */
uint64_t aux_ring_copy(struct aux_ring *ring, struct output *out);
