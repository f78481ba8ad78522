#include "live/waits/switch_rings.h"

#include "base/text.h"
#include "kernel/events/event_open.h"
#include "kernel/events/privileges.h"
#include "kernel/events/refusal.h"
#include "kernel/ftrace/tracing.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/*
 * A CPU that does nothing but switch writes about 30 MB a second, so the largest ring fills in 70 ms. The
 * rings get one part in PARTS_OF_BUDGET of the locked memory, a share that was chosen by judgement.
 */
enum { LARGEST_RING = 2 << 20, SMALLEST_RING = 16 << 10, PARTS_OF_BUDGET = 8 };

#define WAKING "sched:sched_waking"

static size_t ring_size(size_t cpu_count, size_t chosen_size)
{
    if (chosen_size)
        return chosen_size;
    size_t size = LARGEST_RING, allowed = ring_budget() / PARTS_OF_BUDGET / cpu_count;
    while (size > allowed && size > MAX(SMALLEST_RING, (size_t)getpagesize()))
        size /= 2;
    return size;
}

size_t switch_rings_size(size_t cpu_count, size_t chosen_size)
{
    return (ring_size(cpu_count, chosen_size) + (size_t)getpagesize()) * cpu_count;
}

static struct perf_event_attr dummy_attr(const struct perf_event_attr *layout)
{
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .use_clockid = layout->use_clockid,
                                    .clockid = layout->clockid};
}

/* Like the session's rings, these rings belong to disabled events on this process. Returns errno, or 0. */
static int map_rings(struct switch_rings *rings, const struct target *target,
                     const struct perf_event_attr *layout, size_t size)
{
    struct perf_event_attr owner = dummy_attr(layout);
    owner.disabled = owner.watermark = true;
    owner.wakeup_watermark = (uint32_t)(size / 4);
    vector_each(cpu, &target->cpus) {
        struct ring *ring =
            vector_push(&rings->rings, (struct ring){.descriptor = event_open(&owner, 0, *cpu, -1, 0)});
        if (ring->descriptor < 0 || !ring_map(ring, size, false) ||
            epoll_ctl(rings->wakeups, EPOLL_CTL_ADD, ring->descriptor,
                      &(struct epoll_event){.events = EPOLLIN}))
            return errno;
    }
    return 0;
}

static void unmap_rings(struct switch_rings *rings)
{
    vector_each(ring, &rings->rings)
        ring_close(ring);
    vector_free(&rings->rings);
}

/* Returns errno of the failure, or 0. */
static int open_on_thread(const struct switch_rings *rings, const struct target *target,
                          struct perf_event_attr *attr, int tid, int_vector *descriptors)
{
    attr->inherit = target->inherit;
    attr->disabled = attr->enable_on_exec = target->is_command;
    for (size_t i = 0; i < target->cpus.count; i++) {
        int descriptor = event_open(attr, tid, target->cpus.items[i], -1, 0);
        if (descriptor < 0)
            return errno;
        vector_push(descriptors, descriptor);
        if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, rings->rings.items[i].descriptor) != 0)
            return errno;
    }
    return 0;
}

static bool open_switches(struct switch_rings *rings, const struct target *target,
                          const struct perf_event_attr *layout, struct error *error)
{
    struct event_spec spec = {.attr = dummy_attr(layout), .name = "dummy", .level_given = true};
    struct perf_event_attr *attr = &spec.attr;
    attr->context_switch = attr->task = attr->comm = attr->comm_exec = attr->sample_id_all = true;
    attr->sample_type = layout->sample_type;
    vector_each(thread, &target->threads) {
        int cause = open_on_thread(rings, target, attr, thread->tid, &rings->descriptors);
        if (!cause)
            vector_push(&rings->opened, *thread);
        /* A thread may have exited, and the session has reported those that this user may not measure. */
        else if (cause != ESRCH && cause != EACCES)
            return event_explain_failure(&spec, target, thread->tid, cause, error);
    }
    uint64_t id;
    vector_each(descriptor, &rings->descriptors)
        if (ioctl(*descriptor, PERF_EVENT_IOC_ID, &id) == 0)
            vector_push(&rings->ids, id);
    return true;
}

static bool find_waking_fields(struct switch_rings *rings)
{
    AUTO_FREE char *format = tracing_event_text(WAKING, "format");
    struct bytes rest = {.data = (const uint8_t *)format, .size = format ? strlen(format) : 0};
    for (struct field_declaration field; format && field_declaration_next(&rest, &field);) {
        if (bytes_equal_text(field.name, "pid"))
            rings->woken_tid = field.place;
        else if (bytes_equal_text(field.name, "common_flags"))
            rings->trace_flags = field.place;
    }
    return rings->woken_tid.size && rings->trace_flags.size;
}

/* A tracepoint gives the tids of the initial pid namespace, which mean nothing in any other namespace. */
static bool open_wake_ups(struct switch_rings *rings, const struct target *target,
                          const struct perf_event_attr *layout)
{
    if (!privileges_allow_monitoring() || !privileges_see_all_pids() || !find_waking_fields(rings))
        return false;
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                   .config = (uint64_t)tracing_event_id(WAKING),
                                   .sample_period = 1,
                                   .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
                                   .use_clockid = layout->use_clockid,
                                   .clockid = layout->clockid};
    CLEANUP(descriptors_close) int_vector descriptors = {0};
    vector_each(thread, &rings->opened) {
        int cause = open_on_thread(rings, target, &attr, thread->tid, &descriptors);
        if (cause && cause != ESRCH)
            return false;
    }
    vector_append(&rings->descriptors, descriptors.items, descriptors.count);
    descriptors.count = 0;
    return true;
}

bool switch_rings_open(struct switch_rings *rings, const struct target *target,
                       const struct perf_event_attr *layout, size_t chosen_size, struct error *error)
{
    *rings = (struct switch_rings){.wakeups = epoll_create1(EPOLL_CLOEXEC)};
    /* Other processes of this user may hold part of the locked memory, so ever smaller sizes are tried. */
    size_t size = ring_size(target->cpus.count, chosen_size);
    for (int cause; (cause = map_rings(rings, target, layout, size)); size /= 2) {
        unmap_rings(rings);
        if (size <= (size_t)getpagesize())
            return ring_explain_failure("the rings for context switches", size, target->cpus.count, cause,
                                        error);
    }
    if (!open_switches(rings, target, layout, error))
        return false;
    rings->has_wake_ups = open_wake_ups(rings, target, layout);
    return true;
}

void switch_rings_close(struct switch_rings *rings)
{
    descriptors_close(&rings->descriptors);
    unmap_rings(rings);
    descriptor_close(&rings->wakeups);
    vector_free(&rings->ids);
    vector_free(&rings->opened);
}
