#include "live/session/own_contexts.h"

#include "kernel/events/event_open.h"

/*
 * Each parent costs descriptors for as long as it lives, so only this many get an event. The value is a
 * choice, not a measurement.
 */
enum { MOST_PARENTS = 128 };

struct parent {
    int descriptors[2]; /* The events in the software and in the hardware context, or -1. */
    uint64_t drain;     /* The number of the drain in which they were opened. */
};

/* Opening any event on a task also makes its context differ from those that it was cloned with. */
static struct parent open_events(const struct own_contexts *contexts, int tid)
{
    struct perf_event_attr software = {.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .disabled = true,
                                       .exclude_kernel = true,
                                       .exclude_hv = true,
                                       .exclude_guest = true};
    struct perf_event_attr hardware = software;
    hardware.type = PERF_TYPE_HARDWARE;
    hardware.config = PERF_COUNT_HW_CPU_CYCLES;
    return (struct parent){
        .descriptors = {event_open(&software, tid, -1, -1, 0),
                        contexts->has_hardware ? event_open(&hardware, tid, -1, -1, 0) : -1}};
}

static void close_events(struct parent *parent)
{
    for (size_t i = 0; i < COUNT_OF(parent->descriptors); i++)
        descriptor_close(&parent->descriptors[i]);
}

static struct parent *add_parent(struct own_contexts *contexts, int tid, uint64_t drain)
{
    struct parent *parent = NEW(struct parent);
    *parent = open_events(contexts, tid);
    parent->drain = drain;
    return map_put(&contexts->parents, (uint32_t)tid, 0)->pointer = parent;
}

void own_contexts_begin(struct own_contexts *contexts, const struct events *events, int command)
{
    contexts->is_needed = true;
    vector_each(event, &events->list) {
        uint32_t type = (*event)->attr.type;
        contexts->has_hardware |=
            type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT && type != PERF_TYPE_BREAKPOINT;
    }
    if (command)
        add_parent(contexts, command, 0);
}

static void follow_fork(struct own_contexts *contexts, const struct side_band *record, uint64_t drain)
{
    struct parent *parent = map_get_pointer(&contexts->parents, (uint32_t)record->other.tid, 0);
    if (!parent && contexts->parents.count < MOST_PARENTS)
        parent = add_parent(contexts, record->other.tid, drain);
    /*
     * The children that were born before the parent got its event are clones of each other. Their records
     * were in the rings at that time, so the next drain at the latest has them.
     */
    if (parent && parent->drain && drain <= parent->drain + 1) {
        struct parent child = open_events(contexts, record->tid);
        close_events(&child);
    }
}

void own_contexts_follow(struct own_contexts *contexts, const struct side_band *record, uint64_t drain)
{
    if (!contexts->is_needed)
        return;
    if (record->type == PERF_RECORD_FORK)
        follow_fork(contexts, record, drain);
    struct parent *ended = record->type == PERF_RECORD_EXIT
                               ? map_get_pointer(&contexts->parents, (uint32_t)record->tid, 0)
                               : NULL;
    if (ended) {
        map_remove(&contexts->parents, (uint32_t)record->tid, 0);
        close_events(ended);
        free(ended);
    }
}

void own_contexts_free(struct own_contexts *contexts)
{
    map_each(entry, &contexts->parents) {
        close_events(entry->pointer);
        free(entry->pointer);
    }
    map_free(&contexts->parents);
}
