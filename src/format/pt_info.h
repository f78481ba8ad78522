/*
 * Reads and writes the AUXTRACE_INFO record of an Intel PT recording, which holds what a decoder must
 * know besides the packets.
 */
#pragma once

#include "format/record.h"

enum { AUXTRACE_INTEL_PT = 1 };
/*
 * perf's numbers for how context switches were recorded: not at all, for the traced tasks, or CPU-wide.
 */
enum { SWITCHES_NONE = 0, SWITCHES_OF_TASKS = 2, SWITCHES_OF_CPUS = 3 };

/*
 * The members are in the record's order. A mask says which bits of attr.config hold a setting, not its
 * value.
 */
struct pt_info {
    uint64_t pmu_type;
    /* These convert TSC ticks to perf's time, as in struct perf_event_mmap_page. */
    uint64_t time_shift, time_multiplier, time_zero, has_time_zero;
    uint64_t tsc_mask, noretcomp_mask;
    uint64_t switches; /* one of the SWITCHES constants */
    uint64_t snapshot; /* The trace was recorded in snapshot mode. */
    uint64_t per_cpu;  /* There is a trace for each CPU, rather than for each thread. */
    uint64_t mtc_mask, mtc_period_mask;
    uint64_t tsc_per_crystal_numerator, tsc_per_crystal_denominator;
    uint64_t cyc_mask;
    uint64_t nominal_ratio; /* the core-to-bus ratio at the highest frequency without turbo */
};

/* `words` is the record after its type. Fields that an old perf did not write are zero. */
struct pt_info pt_info_read(struct cursor words);
/* Appends the whole record. `filter` is the address filter as the kernel got it, or NULL. */
void pt_info_write(const struct pt_info *info, const char *filter, struct output *out);

/* Converts a number of TSC ticks to nanoseconds. */
static inline uint64_t pt_info_duration(const struct pt_info *info, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * info->time_multiplier >> (info->time_shift & 63));
}
