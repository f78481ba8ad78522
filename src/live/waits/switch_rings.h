/*
 * The events that report the target's context switches and, with root, its wake-ups. They have a ring of
 * their own on each CPU, because their records are read hundreds of times a second, and a single new
 * record must not wake any thread. The events stay enabled during pauses, so that each thread's state is
 * known when the recording resumes.
 */
#pragma once

#include "format/events.h"
#include "format/tracepoint/fields.h"
#include "kernel/events/ring.h"
#include "kernel/tasks/target.h"

struct switch_rings {
    VECTOR(struct ring) rings; /* One for each of the target's CPUs. */
    int wakeups;               /* An epoll descriptor that is readable when a ring is a quarter full. */
    int_vector descriptors;
    u64_vector ids;                      /* The ids of the events that write the switch records. */
    VECTOR(struct target_thread) opened; /* The threads that have the events from the start. */

    /* The only samples in the rings are of sched:sched_waking, with the TID, TIME and RAW fields. */
    bool has_wake_ups;
    struct tracepoint_field woken_tid, trace_flags;
};

/* The locked memory that the rings on this many CPUs should get. `chosen_size` is the value of -m, or 0. */
size_t switch_rings_size(size_t cpu_count, size_t chosen_size);
/*
 * The switch, FORK, EXIT and COMM records get the clock and the sample_id fields of `layout`. A command's
 * events are enabled by its exec, and any others at once. Close the rings even if this fails.
 */
bool switch_rings_open(struct switch_rings *rings, const struct target *target,
                       const struct perf_event_attr *layout, size_t chosen_size, struct error *error);
void switch_rings_close(struct switch_rings *rings);
