/* Decodes the data source of a hardware sample, which says where a load or store was served, into counts. */
#pragma once

#include "base/memory.h"

enum memory_count {
    COUNT_RECORDS,
    COUNT_LOCKED,
    COUNT_LOADS,
    COUNT_LOADS_UNCACHEABLE,
    COUNT_LOADS_IO,
    COUNT_LOADS_MISSED,
    COUNT_LOADS_WITHOUT_ADDRESS,
    COUNT_FILL_BUFFER,
    COUNT_L1,
    COUNT_L2,
    COUNT_LLC, /* including the local HITMs */
    COUNT_LOCAL_HITM,
    COUNT_REMOTE_HITM,
    COUNT_REMOTE_HIT,
    COUNT_PEER,
    COUNT_LOCAL_DRAM,
    COUNT_REMOTE_DRAM,
    COUNT_EXCLUSIVE,
    COUNT_SHARED,
    COUNT_LLC_MISSES,
    COUNT_BLOCKED,
    COUNT_STORES,
    COUNT_STORES_UNCACHEABLE,
    COUNT_STORES_WITHOUT_ADDRESS,
    COUNT_STORE_L1_HITS,
    COUNT_STORE_L1_MISSES,
    COUNT_UNMAPPED,
    COUNT_UNPARSED,
    MEMORY_COUNTS
};

#define COUNT_BIT(name) (1U << COUNT_##name)
/* The loads that got a line from another CPU's cache. */
#define CONTENDED_BITS (COUNT_BIT(LOCAL_HITM) | COUNT_BIT(REMOTE_HITM) | COUNT_BIT(PEER))

struct memory_counts {
    uint64_t of[MEMORY_COUNTS];
};

enum load_source {
    FROM_L1,
    FROM_FILL_BUFFER,
    FROM_L2,
    FROM_L3,
    FROM_L3_SNOOP_MISS,
    FROM_L3_SNOOP_HIT,
    FROM_L3_HITM,
    FROM_REMOTE_CACHE,
    FROM_REMOTE_HITM,
    FROM_LOCAL_DRAM_SHARED,
    FROM_REMOTE_DRAM_SHARED,
    FROM_LOCAL_DRAM,
    FROM_REMOTE_DRAM,
    FROM_UNKNOWN_MISS,
    FROM_UNCACHED,
    FROM_IO,
    FROM_NOT_REPORTED,
    LOAD_SOURCES
};
extern const char *const load_source_names[LOAD_SOURCES];

/* What one sample's data source means. */
struct memory_class {
    uint32_t counts; /* a COUNT_BIT for each count that it adds to */
    uint8_t source;  /* enum load_source */
    bool misses_l1;
};

/* `data_source` is the sample's PERF_SAMPLE_DATA_SRC value. */
struct memory_class memory_classify(uint64_t data_source, bool has_address);
/* The loads that had both an address and a known source. Only those can show contention. */
uint64_t memory_counts_decoded_loads(const struct memory_counts *counts);
/* False if this CPU never reports a HITM. `cpu_id` is perf's "vendor,family,model,stepping", or NULL. */
bool cpu_reports_hitm(const char *cpu_id);

ALWAYS_INLINE void memory_counts_add(struct memory_counts *counts, uint32_t bits)
{
    for (; bits; bits &= bits - 1)
        counts->of[__builtin_ctz(bits)]++;
}

static inline void memory_counts_merge(struct memory_counts *counts, const struct memory_counts *part)
{
    for (size_t i = 0; i < MEMORY_COUNTS; i++)
        counts->of[i] += part->of[i];
}

/* `bits` has a COUNT_BIT for each count to add up. */
static inline uint64_t memory_counts_sum(const struct memory_counts *counts, uint32_t bits)
{
    uint64_t sum = 0;
    for (; bits; bits &= bits - 1)
        sum += counts->of[__builtin_ctz(bits)];
    return sum;
}
