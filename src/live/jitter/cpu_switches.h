/*
 * Traces every context switch and wake-up on all CPUs, for --all-tasks on the user's threads. Events on those
 * threads alone would show only the first task that preempts a thread, and not the tasks that run after it.
 * Nor would they show when another task wakes a thread. A zeroed struct reads nothing.
 */
#pragma once

#include "analysis/jitter/thread_gaps.h"
#include "live/jitter/jitter_probes.h"

struct cpu_switches {
    VECTOR(struct ring) rings; /* One for each of `cpus`. */
    const int_vector *cpus;
    int_vector descriptors;
    struct tracepoint_field woken; /* Where the wake-up tracepoints have the tid. */
    uint64_t lost;                 /* How many records were lost. The caller may reset it. */
};

/* Close the switches even if this fails. */
bool cpu_switches_open(struct cpu_switches *switches, const int_vector *cpus, struct error *error);
/* Appends a CPU_SWITCHES event for each switch, and a THREAD_WOKEN event for each wake-up. */
void cpu_switches_read(struct cpu_switches *switches, struct probe_set *probes, thread_events *events);
void cpu_switches_close(struct cpu_switches *switches);
