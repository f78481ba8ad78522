#include "live/session/exit_times.h"

#include "kernel/events/event_open.h"
#include "kernel/events/keeper.h"

#include <sys/ioctl.h>
#include <unistd.h>

/* The ring holds 1,600 exits. Attaching to more threads than this would take too many further descriptors. */
enum { RING_SIZE = 64 << 10, MOST_THREADS = 128 };

/* A READ record with the attributes below. */
struct read_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t count, enabled, time;
};

static bool map_ring(struct exit_times *exits, int descriptor)
{
    exits->ring.descriptor = descriptor;
    for (size_t size = RING_SIZE; size >= (size_t)getpagesize(); size /= 2)
        if (ring_map(&exits->ring, size, false))
            return true;
    return false;
}

/* The events that the user asked for come first, in their claim on descriptors and on being pinned. */
static bool can_open(const struct sampling_options *options, const struct target *target)
{
    vector_each(spec, &options->events)
        if (spec->attr.pinned)
            return false;
    size_t threads = target->threads.count, others = target->cpus.count * (options->events.count + 1);
    return target->inherit && !target->cpus_chosen && threads <= MOST_THREADS &&
           (threads == 1 || descriptors_fit(threads * (others + 1)));
}

void exit_times_open(struct exit_times *exits, const struct sampling_options *options,
                     const struct target *target)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_type = PERF_SAMPLE_TIME,
                                   .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
                                   .inherit = true,
                                   .pinned = true,
                                   .inherit_stat = true,
                                   .exclude_kernel = true,
                                   .exclude_hv = true,
                                   .sample_id_all = true,
                                   .use_clockid = options->has_clock,
                                   .clockid = options->has_clock ? options->clock : 0};
    if (!can_open(options, target))
        return;
    vector_each(thread, &target->threads) {
        int descriptor = event_open(&attr, thread->tid, target->cpus.items[0], -1, 0);
        if (descriptor < 0)
            continue;
        vector_push(&exits->descriptors, descriptor);
        if (exits->ring.control)
            ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, exits->ring.descriptor);
        else if (!map_ring(exits, descriptor))
            return;
    }
}

/* A thread that the event was opened on reports only if its context was swapped. /proc gives its time. */
static bool is_target_thread(const struct target *target, int32_t tid)
{
    vector_each(thread, &target->threads)
        if (thread->tid == tid)
            return true;
    return false;
}

bool exit_times_next(struct exit_times *exits, const struct target *target, struct exit_time *exit)
{
    struct ring *ring = &exits->ring;
    struct read_record record;
    for (struct bytes bytes; ring->control && ring_next(ring, ring_head(ring), &bytes);) {
        /* After a record that two CPUs wrote at once, nothing in the ring can be trusted. */
        if (bytes.size > sizeof record || bytes.size % sizeof(uint64_t)) {
            ring_unmap(ring);
            return false;
        }
        memcpy(&record, bytes.data, bytes.size);
        ring_commit(ring);
        if (record.header.type != PERF_RECORD_READ || bytes.size != sizeof record ||
            is_target_thread(target, record.tid))
            continue;
        *exit = (struct exit_time){.thread = {.pid = record.pid, .tid = record.tid},
                                   .cpu_time = record.enabled,
                                   .time = record.time};
        return true;
    }
    return false;
}

void exit_times_close(struct exit_times *exits)
{
    ring_unmap(&exits->ring);
    output_free(&exits->ring.joined);
    descriptors_close(&exits->descriptors);
}
