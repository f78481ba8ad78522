/*
 * Reads the counts that the kernel shows to any user: interrupts, thermal throttling, and cgroup throttling.
 */
#pragma once

#include "base/vector.h"

/* A line of /proc/interrupts. */
struct interrupt_line {
    const char *label; /* The first column, such as "36" or "LOC". */
    const char *name;  /* The device's name, or the kernel's description. */
    const int *cpus;   /* The CPU of each column. */
    const uint64_t *counts;
    size_t columns;
};

typedef void interrupt_visitor(void *context, const struct interrupt_line *line);
/* Calls `visit` for each line that has a count for every CPU. */
void interrupts_visit(interrupt_visitor *visit, void *context);

/* Returns how often the CPU's core and its package have been throttled for their temperature. */
uint64_t thermal_throttle_count(int cpu);

struct throttling {
    uint64_t count, ns;
};
/* Returns how often and how long the CPU quota throttled this process's cgroup and its ancestors. */
struct throttling cgroup_throttling(void);
