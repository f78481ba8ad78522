#include "live/account/exit_times.h"

#include "base/clock.h"
#include "kernel/events/event_open.h"
#include "kernel/events/keeper.h"

#include <sys/ioctl.h>
#include <unistd.h>

/* A ring holds 680 exits. Attaching to more threads than this would take too many further descriptors. */
enum { RING_SIZE = 32 << 10, MOST_THREADS = 128 };
/* Records that are further apart are of two threads with one id, after a ring has lost a record. */
#define LONGEST_EXIT SECOND

/* A READ record with the attributes below. */
struct read_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t count, enabled, running, time;
};

static size_t ring_count(const struct target *target)
{
    return sampling_allows_swaps(target) ? target->cpus.count : 1;
}

size_t exit_times_locked_size(const struct target *target)
{
    return ring_count(target) * (RING_SIZE + (size_t)getpagesize());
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

static bool open_on_cpu(struct exit_times *exits, struct perf_event_attr *attr, const struct target *target,
                        int cpu)
{
    struct ring *ring = vector_push(&exits->rings, (struct ring){.descriptor = -1});
    vector_each(thread, &target->threads) {
        int descriptor = event_open(attr, thread->tid, cpu, -1, 0);
        if (descriptor < 0)
            continue;
        vector_push(&exits->descriptors, descriptor);
        if (ring->control) {
            ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor);
            continue;
        }
        ring->descriptor = descriptor;
        for (size_t size = RING_SIZE; !ring_map(ring, size, false); size /= 2)
            if (size <= (size_t)getpagesize())
                return false;
    }
    return ring->control;
}

void exit_times_open(struct exit_times *exits, const struct sampling_options *options,
                     const struct target *target)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_type = PERF_SAMPLE_TIME,
                                   .read_format =
                                       PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
                                   .inherit = true,
                                   .pinned = true,
                                   .inherit_stat = true,
                                   .exclude_kernel = true,
                                   .exclude_hv = true,
                                   .sample_id_all = true,
                                   .use_clockid = options->has_clock,
                                   .clockid = options->has_clock ? options->clock : 0};
    for (size_t i = 0; can_open(options, target) && i < ring_count(target); i++)
        if (!open_on_cpu(exits, &attr, target, target->cpus.items[i]))
            return exit_times_close(exits);
}

/* A thread that the event was opened on reports only if its context was swapped. /proc gives its time. */
static bool is_target_thread(const struct target *target, int32_t tid)
{
    vector_each(thread, &target->threads)
        if (thread->tid == tid)
            return true;
    return false;
}

static bool next_record(struct ring *ring, struct read_record *record)
{
    for (struct bytes bytes; ring->control && ring_next(ring, ring_head(ring), &bytes);) {
        /* After a record that two CPUs wrote at once, nothing in the ring can be trusted. */
        if (bytes.size > sizeof *record || bytes.size % sizeof(uint64_t)) {
            ring_unmap(ring);
            return false;
        }
        memcpy(record, bytes.data, bytes.size);
        ring_commit(ring);
        if (record->header.type == PERF_RECORD_READ && bytes.size == sizeof *record)
            return true;
    }
    return false;
}

/* Returns whether the record is the last of its exit. */
static bool add_record(struct exit_times *exits, const struct read_record *record, struct exit_time *exit)
{
    struct map_entry *entry = map_put(&exits->partial, (uint32_t)record->tid, 0);
    struct exit_time *sum = entry->pointer = entry->pointer ?: NEW(struct exit_time);
    if (!sum->records || record->time > sum->time + LONGEST_EXIT)
        *sum = (struct exit_time){.thread = {.pid = record->pid, .tid = record->tid}, .time = record->time};
    sum->cpu_time += exits->rings.count > 1 ? record->running : record->enabled;
    if (++sum->records < exits->rings.count)
        return false;
    *exit = *sum;
    free(sum);
    map_remove(&exits->partial, (uint32_t)record->tid, 0);
    return true;
}

bool exit_times_next(struct exit_times *exits, const struct target *target, struct exit_time *exit)
{
    vector_each(ring, &exits->rings) {
        for (struct read_record record; next_record(ring, &record);)
            if (!is_target_thread(target, record.tid) && add_record(exits, &record, exit))
                return true;
        /* Without this ring, no exit could be completed any more. */
        if (!ring->control) {
            exit_times_close(exits);
            return false;
        }
    }
    return false;
}

void exit_times_close(struct exit_times *exits)
{
    vector_each(ring, &exits->rings) {
        ring_unmap(ring);
        output_free(&ring->joined);
    }
    vector_free(&exits->rings);
    descriptors_close(&exits->descriptors);
    map_each(entry, &exits->partial)
        free(entry->pointer);
    map_free(&exits->partial);
}
