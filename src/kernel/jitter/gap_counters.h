/*
 * The counters that a spinning thread reads after each gap: its CPU time, and the model-specific registers
 * that count SMIs and cycles, through the msr PMU or /dev/cpu/N/msr. Open and read them on that thread.
 */
#pragma once

#include "base/memory.h"

enum msr_counter { MSR_SMI, MSR_APERF, MSR_MPERF, MSR_COUNTERS };

struct gap_counters {
    int descriptors[MSR_COUNTERS]; /* -1 where there is none */
    bool from_device[MSR_COUNTERS];
    bool reads_cpu_time; /* the hypervisor reports steal, which the kernel leaves out of CPU time */
    bool reads_usage;    /* set by the user, when switch records cannot be had */
};

/* Running totals; 0 for what is not read. */
struct gap_readings {
    uint64_t cpu_time, msrs[MSR_COUNTERS];
    uint32_t switches, faults;
};

void gap_counters_open(struct gap_counters *counters, int cpu);
void gap_counters_read(const struct gap_counters *counters, struct gap_readings *readings);
void gap_counters_close(struct gap_counters *counters);
