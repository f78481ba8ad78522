/* The AUXTRACE_INFO record of an Intel PT recording: what a decoder must know besides the packets. */
#pragma once

#include "format/record.h"

enum { AUXTRACE_INTEL_PT = 1 };
enum { SWITCHES_NONE = 0, SWITCHES_OF_TASKS = 2, SWITCHES_OF_CPUS = 3 };

/* In the record's order. A mask gives the bits of attr.config that hold a term, not its setting. */
struct pt_info {
    uint64_t pmu_type;
    uint64_t time_shift, time_multiplier, time_zero, has_time_zero;
    uint64_t tsc_mask, noretcomp_mask;
    uint64_t switches, snapshot, per_cpu;
    uint64_t mtc_mask, mtc_period_mask, tsc_per_crystal_numerator, tsc_per_crystal_denominator;
    uint64_t cyc_mask, nominal_ratio;
};

/* `words` is the record after its type. Fields that an old perf did not write are zero. */
struct pt_info pt_info_read(struct cursor words);
/* Appends the whole record. `filter` is the address filter as the kernel got it, or NULL. */
void pt_info_write(const struct pt_info *info, const char *filter, struct output *out);

/* A count of TSC ticks in nanoseconds. */
static inline uint64_t pt_info_duration(const struct pt_info *info, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * info->time_multiplier >> (info->time_shift & 63));
}
