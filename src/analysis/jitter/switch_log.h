/*
 * Remembers which tasks have recently run on one CPU, so that the time for which a thread waited for that CPU
 * can be divided among them. A zeroed struct is empty.
 */
#pragma once

#include "analysis/jitter/attribution.h"

struct logged_switch {
    uint64_t time;  /* When the task got the CPU. */
    uint32_t cause; /* The task's number among the causes of gaps. */
    int tid;        /* It is 0 if it is not known. */
    bool is_named;  /* If false, a switch was seen, but not which task got the CPU. */
    bool is_idle;   /* The task is the kernel's idle task. */
    bool is_exact;  /* The switch that ends this task's time on the CPU is logged too. */
};

struct switch_log {
    VECTOR(struct logged_switch) switches;
};

/* Adds a switch, or merges it with the last if both are the same switch. Add them in time order. */
void switch_log_add(struct switch_log *log, struct logged_switch next);

/* A time in which a thread was runnable, but not on the CPU. */
struct cpu_wait {
    int tid;
    uint64_t start, end;
    uint32_t idle_cause; /* If it is not 0, it replaces the cause of the idle task. */
};

/* Appends a MARK_TASK for each task that had the CPU during the wait. The first is at the wait's start. */
void switch_log_mark(const struct switch_log *log, struct jitter *jitter, struct cpu_wait wait,
                     mark_vector *marks);
void switch_log_free(struct switch_log *log);
