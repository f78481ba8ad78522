#include "kernel/events/ring.h"

#include "base/cursor.h"
#include "kernel/events/privileges.h"
#include "kernel/proc.h"

#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool ring_map(struct ring *ring, size_t size, bool overwriting)
{
    void *area = mmap(NULL, page_size() + size, overwriting ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED,
                      ring->descriptor, 0);
    if (area == MAP_FAILED)
        return false;
    ring->control = area;
    ring->data = (const uint8_t *)area + page_size();
    ring->size = size;
    return true;
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, page_size() + ring->size);
    ring->control = NULL;
}

void ring_close(struct ring *ring)
{
    ring_unmap(ring);
    descriptor_close(&ring->descriptor);
    output_free(&ring->joined);
}

void ring_copy_bytes(struct bytes buffer, uint64_t position, size_t size, struct output *out)
{
    size_t offset = position % buffer.size, first_part = MIN(size, buffer.size - offset);
    output_bytes(out, buffer.data + offset, first_part);
    output_bytes(out, buffer.data, size - first_part);
}

static size_t record_size_at(const struct ring *ring, uint64_t position)
{
    return load_u16(ring->data + ((position + offsetof(struct perf_event_header, size)) & (ring->size - 1)),
                    false);
}

bool ring_next(struct ring *ring, uint64_t head, struct bytes *record)
{
    size_t offset = ring->tail & (ring->size - 1),
           size = ring->tail == head ? 0 : record_size_at(ring, ring->tail);
    if (!size)
        return false;
    *record = (struct bytes){.data = ring->data + offset, .size = size};
    if (offset + size > ring->size) {
        ring->joined.size = 0;
        ring_copy_bytes((struct bytes){.data = ring->data, .size = ring->size}, ring->tail, size,
                        &ring->joined);
        *record = output_contents(&ring->joined);
    }
    ring->tail += size;
    return true;
}

uint64_t ring_copy_newest(struct ring *ring, bool only_unread, size_t in_flight, struct output *records)
{
    struct bytes buffer = {.data = ring->data, .size = ring->size};
    size_t start = records->size;
    uint64_t head = ring_head(ring), written = (only_unread ? ring->tail : 0) - head;
    size_t wanted = MIN(written, ring->size);
    ring_copy_bytes(buffer, head, wanted, records);
    /*
     * Pausing the ring would lose samples. Instead, drop the oldest bytes: those that the kernel has
     * overwritten during the copy, and those that it may be overwriting now, before it publishes the new
     * head.
     */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    size_t intact = subtract_saturating(ring->size, head - ring_head(ring) + in_flight), whole = 0;
    wanted = MIN(wanted, intact);
    while (whole + sizeof(struct perf_event_header) <= wanted) {
        size_t size =
            load_u16(records->data + start + whole + offsetof(struct perf_event_header, size), false);
        if (!size || whole + size > wanted)
            break;
        whole += size;
    }
    records->size = start + whole;
    ring->tail = head;
    return written - whole;
}

size_t ring_bytes_in_flight(const struct perf_event_attr *attr, size_t ring_size)
{
    /* For all but the stack and the call chain: fixed fields, registers, branches, a tracepoint's data. */
    const size_t other_fields = 4096;
    size_t size = MIN(ring_size / 8, other_fields);
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        size += attr->sample_stack_user;
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        size += attr->sample_max_stack * sizeof(uint64_t);
    return size;
}

size_t ring_budget(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (privileges_include(CAP_IPC_LOCK) || limit.rlim_cur == RLIM_INFINITY ||
        kernel_setting("perf_event_paranoid", 2) < 0)
        return SIZE_MAX;
    /* 516 KB is the kernel's default. */
    return (size_t)(kernel_setting("perf_event_mlock_kb", 516) * 1024 * sysconf(_SC_NPROCESSORS_ONLN)) +
           limit.rlim_cur;
}
