/* The tables of a jitter run, which text and JSON share. */
#pragma once

#include "analysis/jitter/jitter.h"
#include "view/output/table.h"

struct percentile {
    const char *key;
    double percent;
};
enum { JITTER_PERCENTILES = 4 };
extern const struct percentile jitter_percentiles[JITTER_PERCENTILES];

/* By nearest rank: exact among the worst gaps, otherwise to within 1%. */
uint64_t jitter_percentile(const struct jitter_cpu *cpu, double percent);
/* The time that has a cause other than unknown. */
uint64_t jitter_explained(const struct jitter *jitter, const struct jitter_cpu *cpu);

void jitter_cause_columns(struct table *table);
void jitter_causes_table(const struct jitter *jitter, const struct jitter_cpu *cpu, struct table *table);
void jitter_counts_table(const struct jitter *jitter, const struct jitter_cpu *cpu, struct table *table);
/* One row for each power of two. */
void jitter_histogram_table(const struct jitter_cpu *cpu, struct table *table);
/* A detector's windows on this CPU in order; or, with `most` other than 0, only that many of the worst. */
void jitter_windows_table(const struct jitter *jitter, uint32_t cpu, size_t most, struct table *table);
