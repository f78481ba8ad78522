/*
 * Chooses the events with which `jitter` follows the user's own threads, and turns their records into the
 * events of thread_gaps.h. Any user gets context switches and page faults. Tracepoints give the interrupts
 * and, for each preemption, the thread's stack and the task that runs next.
 */
#pragma once

#include "analysis/jitter/thread_gaps.h"
#include "live/jitter/jitter_probes.h"
#include "live/jitter/target_stacks.h"

/* The caller sets the first three members, and zeroes the rest. */
struct target_events {
    struct session *session;
    struct probe_set *probes;
    thread_events *pending; /* The events are appended here. */

    uint64_t start;      /* Earlier records are dropped, since only some events were enabled then. */
    uint64_t lost;       /* How many records were lost. The caller may reset it. */
    struct map switched; /* The tids that were switched in, as keys. The caller may empty it. */
    /* How many minor faults there were, and how many of them got a whole stack. */
    uint64_t minor_faults, faults_with_callers;
    /* `skips_callers` has been true at some time. */
    bool has_skipped_callers;
    bool shares_numbers; /* The tids in tracepoints match /proc, which they do not in a PID namespace. */

    struct target_stacks stacks;
    u64_vector newest;   /* The time of each CPU's latest record. */
    double fault_stacks; /* How many more minor faults may get a whole stack. */
    double most_fault_stacks;
    uint64_t refilled_at; /* When `fault_stacks` last grew. */
    bool skips_callers;   /* Minor faults now get only their innermost function. */
};

/* Adds the events to the options of a session that is not open yet. */
bool target_events_choose(const struct probe_set *probes, struct sampling_options *options,
                          struct error *error);
/* Begins the open session, and takes its records from then on. */
void target_events_begin(struct target_events *events);
/* Appends an event, with the name that its thread has at that time. */
void target_events_push(struct target_events *events, struct thread_event event);
/*
 * Refills `fault_stacks`, and forgets exited tasks. Call it after each drain. Records before `horizon` must
 * all have been read.
 */
void target_events_tend(struct target_events *events, uint64_t horizon);
void target_events_free(struct target_events *events);
