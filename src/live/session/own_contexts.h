/*
 * Makes a task that starts many short tasks keep its own events.
 *
 * A child that inherits all of its parent's events gets a clone of the parent's event context. When the CPU
 * switches between two such tasks, the kernel swaps their contexts instead of stopping one and starting the
 * other. A short-lived child then exits with the parent's almost completed period, and a parent that starts a
 * child every few hundred microseconds is hardly ever sampled.
 *
 * An event that is not inherited stops the cloning. But without the swap, every switch between the children
 * reprograms a timer or a counter, which takes about 12 us in a virtual machine. So a task gets such an event
 * only once a few of its children have exited, and the threads of a pool go on swapping.
 *
 * Some targets must not swap at all (sampling_allows_swaps). From Linux 6.12 on, an inherited event with
 * PERF_SAMPLE_READ ensures that. On older kernels, every task gets an event that is not inherited when it
 * first starts another task. A zeroed `struct own_contexts` does nothing.
 */
#pragma once

#include "format/side_band.h"
#include "kernel/tasks/target.h"

struct own_contexts {
    bool is_needed;
    bool protects_all;      /* No parent may swap, whether or not its children exit. */
    bool has_hardware;      /* Hardware events are in use. Before Linux 6.2, they have a separate context. */
    struct map creators;    /* Maps each living task's tid to that of the task which started it. */
    struct map parents;     /* The living tasks that have started another, keyed by tid. */
    size_t protected_count; /* How many of the parents hold events. */
};

void own_contexts_begin(struct own_contexts *contexts, const struct events *events,
                        const struct target *target);
/* Takes each side-band record, in order. */
void own_contexts_follow(struct own_contexts *contexts, const struct side_band *record);
void own_contexts_free(struct own_contexts *contexts);
