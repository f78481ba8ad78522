#include "live/jitter/cpu_switches.h"

#include "kernel/events/refusal.h"
#include "kernel/ftrace/tracing.h"
#include "live/session/host_features.h"

#include <errno.h>

#define WAKE_UP_BEGINS "sched:sched_waking"

/* sched_waking is earlier, but can come before the thread has left its CPU. sched_wakeup then follows. */
static const char *const tracepoints[] = {"sched:sched_switch", WAKE_UP_BEGINS, "sched:sched_wakeup"};

/* The two wake-up tracepoints have the same fields. */
static struct tracepoint_field find_woken_field(void)
{
    CLEANUP(text_list_free) text_list names = {0};
    CLEANUP(tracing_source_free) struct tracing_source source = {0};
    AUTO_OUTPUT struct output descriptions = {0};
    vector_push(&names, text_copy(WAKE_UP_BEGINS));
    host_tracing_source(&source, &names);
    tracing_write(&descriptions, &source);
    struct tracepoints *formats = tracepoints_read(output_contents(&descriptions));
    struct tracepoint_field field =
        tracepoints_field(formats, (uint64_t)tracing_event_id(WAKE_UP_BEGINS), "pid");
    tracepoints_free(formats);
    return field;
}

bool cpu_switches_open(struct cpu_switches *switches, const int_vector *cpus, struct error *error)
{
    switches->cpus = cpus;
    vector_each(cpu, cpus) {
        struct ring *ring = vector_push(&switches->rings, (struct ring){.descriptor = -1});
        for (size_t i = 0; i < COUNT_OF(tracepoints); i++) {
            if ((i || probe_ring_open(ring, -1, *cpu, cpus->count)) &&
                probe_open(ring, (uint64_t)tracing_event_id(tracepoints[i]), -1, *cpu,
                           &switches->descriptors))
                continue;
            int cause = errno;
            AUTO_FREE char *name = text_copy(tracepoints[i]);
            return event_explain_failure(
                &(struct event_spec){.attr.type = PERF_TYPE_TRACEPOINT, .name = name},
                &(struct target){.system_wide = true, .cgroup = -1}, -1, cause, error);
        }
    }
    switches->woken = find_woken_field();
    return true;
}

static void read_record(struct cpu_switches *switches, struct probe_set *probes,
                        const struct typed_record *record, uint32_t cpu, thread_events *events)
{
    struct thread_event event = {.time = record->sample.time, .type = CPU_SWITCHES, .cpu = cpu};
    if (record->kind == KIND_SIDE_BAND && record->side_band.type == PERF_RECORD_LOST)
        switches->lost += record->side_band.lost;
    if (record->kind != KIND_SAMPLE)
        return;
    if (probe_set_decode(probes, record->sample.raw, &event.mark)) {
        event.next_is_idle = !event.mark.tid;
    } else {
        event.type = THREAD_WOKEN;
        event.tid = (int32_t)tracepoint_number(switches->woken, record->sample.raw, false);
    }
    vector_push(events, event);
}

void cpu_switches_read(struct cpu_switches *switches, struct probe_set *probes, thread_events *events)
{
    struct typed_record record = {0};
    for (size_t i = 0; i < switches->rings.count; i++) {
        struct ring *ring = &switches->rings.items[i];
        uint64_t head = ring_head(ring);
        for (struct bytes bytes; ring_next(ring, head, &bytes);) {
            typed_record_decode(&probes->ring_layout, record_at(bytes.data, false), &record);
            read_record(switches, probes, &record, (uint32_t)switches->cpus->items[i], events);
        }
        ring_commit(ring);
    }
}

void cpu_switches_close(struct cpu_switches *switches)
{
    descriptors_close(&switches->descriptors);
    vector_each(ring, &switches->rings)
        ring_close(ring);
    vector_free(&switches->rings);
}
