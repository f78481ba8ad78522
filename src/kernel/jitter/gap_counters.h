/*
 * The counters that a spinning thread reads after each gap: its CPU time, and the model-specific registers
 * that count SMIs and cycles, through the msr PMU or /dev/cpu/N/msr. Open and read them on that thread.
 */
#pragma once

#include "base/memory.h"

enum msr_counter { MSR_SMI, MSR_APERF, MSR_MPERF, MSR_COUNTERS };

struct gap_counters {
    int descriptors[MSR_COUNTERS];  /* Each is -1 if that register cannot be read. */
    bool from_device[MSR_COUNTERS]; /* The descriptor is /dev/cpu/N/msr rather than a perf event. */
    bool reads_cpu_time;            /* The hypervisor reports steal time, which shows as missing CPU time. */
    /* The caller sets it if there are no switch records, to count them with getrusage. */
    bool reads_usage;
};

/* Each is a total since some earlier time, or 0 if it is not read. */
struct gap_readings {
    uint64_t cpu_time, msrs[MSR_COUNTERS];
    uint32_t switches, faults;
};

void gap_counters_open(struct gap_counters *counters, int cpu);
void gap_counters_read(const struct gap_counters *counters, struct gap_readings *readings);
void gap_counters_close(struct gap_counters *counters);
