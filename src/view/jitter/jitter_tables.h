/* The tables of a jitter run, which its text, JSON and page share. */
#pragma once

#include "analysis/jitter/jitter.h"
#include "view/output/table.h"

struct percentile {
    const char *key;
    double percent;
};
enum { JITTER_PERCENTILES = 4 };
extern const struct percentile jitter_percentiles[JITTER_PERCENTILES];

/*
 * A percentile of the gaps' lengths, by the nearest-rank method. It is exact if it falls among the worst
 * gaps, which are stored. Otherwise it comes from the histogram, and is within 1%.
 */
uint64_t jitter_percentile(const struct jitter_cpu *cpu, double percent);
/* The nanoseconds of a CPU's gaps that have a known cause. */
uint64_t jitter_explained(const struct jitter *jitter, const struct jitter_cpu *cpu);

void jitter_cause_columns(struct table *table);
void jitter_causes_table(const struct jitter *jitter, const struct jitter_cpu *cpu, struct table *table);
void jitter_thread_columns(struct table *table);
void jitter_threads_table(const struct jitter *jitter, struct table *table);
/* The interrupts and other events that were counted during the run. */
void jitter_counts_table(const struct jitter *jitter, const struct jitter_cpu *cpu, struct table *table);
/* The gaps' lengths, with one row for each power of two. */
void jitter_histogram_table(const struct jitter_cpu *cpu, struct table *table);
/*
 * The sampling windows of a kernel tracer (hwlat, osnoise or timerlat) on one CPU. If `most` is 0, it has all
 * of them in time order. Otherwise it has the worst `most`.
 */
void jitter_windows_table(const struct jitter *jitter, uint32_t cpu, size_t most, struct table *table);
