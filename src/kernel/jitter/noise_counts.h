/* What the kernel counts for any user to read: interrupts, thermal throttling, and cgroup throttling. */
#pragma once

#include "base/vector.h"

/* A line of /proc/interrupts. */
struct interrupt_line {
    const char *label; /* "36" or "LOC" */
    const char *name;  /* the device, or the kernel's description */
    const int *cpus;   /* the CPU of each column */
    const uint64_t *counts;
    size_t columns;
};

typedef void interrupt_visitor(void *context, const struct interrupt_line *line);
void interrupts_visit(interrupt_visitor *visit, void *context);

uint64_t thermal_throttle_count(int cpu);

struct throttling {
    uint64_t count, ns;
};
/* Of this process's cgroup and those above it. */
struct throttling cgroup_throttling(void);
