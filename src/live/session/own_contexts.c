#include "live/session/own_contexts.h"

#include "kernel/events/event_features.h"
#include "kernel/events/event_open.h"
#include "live/session/sampling.h"

#include <unistd.h>

/*
 * A parent loses less than one sample for each child that exits before it is protected. The value was chosen
 * by judgement: it lets a program run a helper or two before it starts its pool of threads.
 */
enum { EXITS_BEFORE_PROTECTION = 3 };
/* A protected parent holds up to two descriptors for as long as it lives. All of them may hold a quarter. */
enum { DESCRIPTORS_PER_PROTECTED_PARENT = 8 };

/* How many children a parent may have started by the time that it is protected. The value is a guess. */
enum { MOST_EARLY_CHILDREN = 64 };

struct parent {
    unsigned forks;
    unsigned exits; /* How many of its children have exited. */
    bool is_protected;
    int descriptors[2]; /* The events in the software and in the hardware context, or -1. */
};

/* Opening an event on a task also makes its context differ from those of the children that it already has. */
static void protect(struct own_contexts *contexts, struct parent *parent, int tid)
{
    if (parent->is_protected ||
        contexts->protected_count >= (size_t)getdtablesize() / DESCRIPTORS_PER_PROTECTED_PARENT)
        return;
    struct perf_event_attr software = {.type = PERF_TYPE_SOFTWARE,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .disabled = true,
                                       .exclude_kernel = true,
                                       .exclude_hv = true,
                                       .exclude_guest = true};
    struct perf_event_attr hardware = software;
    hardware.type = PERF_TYPE_HARDWARE;
    hardware.config = PERF_COUNT_HW_CPU_CYCLES;
    parent->descriptors[0] = event_open(&software, tid, -1, -1, 0);
    parent->descriptors[1] = contexts->has_hardware ? event_open(&hardware, tid, -1, -1, 0) : -1;
    parent->is_protected = true;
    contexts->protected_count++;
}

static void free_parent(struct own_contexts *contexts, struct parent *parent)
{
    for (size_t i = 0; parent->is_protected && i < COUNT_OF(parent->descriptors); i++)
        descriptor_close(&parent->descriptors[i]);
    contexts->protected_count -= parent->is_protected;
    free(parent);
}

static void forget_parent(struct own_contexts *contexts, int tid)
{
    struct parent *parent = map_get_pointer(&contexts->parents, (uint32_t)tid, 0);
    if (!parent)
        return;
    map_remove(&contexts->parents, (uint32_t)tid, 0);
    free_parent(contexts, parent);
}

static void follow_fork(struct own_contexts *contexts, const struct side_band *record)
{
    map_put(&contexts->creators, (uint32_t)record->tid, 0)->value = (uint32_t)record->other.tid;
    struct map_entry *entry = map_put(&contexts->parents, (uint32_t)record->other.tid, 0);
    struct parent *parent = entry->pointer = entry->pointer ?: NEW(struct parent);
    if (!contexts->protects_all)
        return;
    protect(contexts, parent, record->other.tid);
    /*
     * The early children are clones of each other. An event ends that for good, even if it is closed again.
     */
    if (parent->forks++ < MOST_EARLY_CHILDREN) {
        struct parent *child = NEW(struct parent);
        protect(contexts, child, record->tid);
        free_parent(contexts, child);
    }
}

static void follow_exit(struct own_contexts *contexts, int tid)
{
    forget_parent(contexts, tid);
    int creator = (int)map_get(&contexts->creators, (uint32_t)tid, 0);
    if (!creator)
        return;
    map_remove(&contexts->creators, (uint32_t)tid, 0);
    struct parent *parent = map_get_pointer(&contexts->parents, (uint32_t)creator, 0);
    if (parent && ++parent->exits >= EXITS_BEFORE_PROTECTION)
        protect(contexts, parent, creator);
}

void own_contexts_begin(struct own_contexts *contexts, const struct events *events,
                        const struct target *target)
{
    contexts->protects_all = !sampling_allows_swaps(target);
    contexts->is_needed = !contexts->protects_all || !event_feature_exists(FEATURE_INHERITED_GROUP_READ);
    vector_each(event, &events->list) {
        uint32_t type = (*event)->attr.type;
        contexts->has_hardware |=
            type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT && type != PERF_TYPE_BREAKPOINT;
    }
}

void own_contexts_follow(struct own_contexts *contexts, const struct side_band *record)
{
    if (!contexts->is_needed)
        return;
    if (record->type == PERF_RECORD_FORK)
        follow_fork(contexts, record);
    else if (record->type == PERF_RECORD_EXIT)
        follow_exit(contexts, record->tid);
    /* A wrapper script runs a few commands and then executes a server, whose threads should swap. */
    else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
        forget_parent(contexts, record->tid);
}

void own_contexts_free(struct own_contexts *contexts)
{
    map_each(entry, &contexts->parents)
        free_parent(contexts, entry->pointer);
    map_free(&contexts->parents);
    map_free(&contexts->creators);
}
