/* The second buffer of an event, into which hardware writes a trace. One thread at a time. */
#pragma once

#include "kernel/events/ring.h"

struct aux_ring {
    struct ring records; /* the event's ordinary ring, whose first page steers both */
    struct bytes data;
    uint64_t tail;
    uint64_t filled_at; /* where in the trace the last aux_ring_take found the buffer full; 0 if it was not */
};

/* `records` must be mapped. An overwriting buffer never waits for us, and keeps only the newest. */
bool aux_ring_map(struct aux_ring *ring, size_t size, bool overwriting);
void aux_ring_unmap(struct aux_ring *ring);
/* Appends what is new and gives its room back. Returns where that began in the whole trace. */
uint64_t aux_ring_take(struct aux_ring *ring, struct output *out);
/* Appends all that an overwriting buffer holds, oldest first. Its event must be disabled meanwhile. */
uint64_t aux_ring_copy(struct aux_ring *ring, struct output *out);
