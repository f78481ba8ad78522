#include "kernel/events/aux_ring.h"

#include <sys/mman.h>
#include <unistd.h>

bool aux_ring_map(struct aux_ring *ring, size_t size, bool overwriting)
{
    struct perf_event_mmap_page *control = ring->records.control;
    control->aux_offset = (uint64_t)sysconf(_SC_PAGESIZE) + ring->records.size;
    control->aux_size = size;
    void *area = mmap(NULL, size, overwriting ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED,
                      ring->records.descriptor, (off_t)control->aux_offset);
    ring->data = area == MAP_FAILED ? (struct bytes){0} : (struct bytes){.data = area, .size = size};
    return ring->data.size;
}

void aux_ring_unmap(struct aux_ring *ring)
{
    if (ring->data.size)
        munmap((void *)ring->data.data, ring->data.size);
    ring->data = (struct bytes){0};
}

/* The acquire load ensures that all bytes before the head can be read once this returns. */
static uint64_t head_of(const struct aux_ring *ring)
{
    return __atomic_load_n(&ring->records.control->aux_head, __ATOMIC_ACQUIRE);
}

uint64_t aux_ring_take(struct aux_ring *ring, struct output *out)
{
    uint64_t head = head_of(ring), start = head - MIN(head - ring->tail, ring->data.size);
    ring_copy_bytes(ring->data, start, head - start, out);
    /* The kernel may reuse the space only after the copy above is complete. */
    __atomic_store_n(&ring->records.control->aux_tail, head, __ATOMIC_SEQ_CST);
    /*
     * The buffer may have filled up during the copy. The kernel keeps one byte free, so that counts as full.
     */
    uint64_t used = MIN(head_of(ring) - ring->tail, ring->data.size);
    ring->filled_at = used >= ring->data.size - 1 ? ring->tail + used : 0;
    ring->tail = head;
    return start;
}

/*
 * In an overwriting buffer the head may be an offset instead of a running count. The buffer starts out
 * zeroed, so any non-zero byte after the head shows that it has wrapped around.
 */
uint64_t aux_ring_copy(struct aux_ring *ring, struct output *out)
{
    uint64_t head = head_of(ring);
    size_t unwritten = head;
    while (unwritten < ring->data.size && !ring->data.data[unwritten])
        unwritten++;
    bool wrapped = head >= ring->data.size || unwritten < ring->data.size;
    ring_copy_bytes(ring->data, wrapped ? head : 0, wrapped ? ring->data.size : head, out);
    return wrapped ? head % ring->data.size : 0;
}
