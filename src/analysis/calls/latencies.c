#include "analysis/calls/latencies.h"

#include "base/sort.h"

enum { STEPS = 1 << STEP_BITS, BUCKETS = (64 - STEP_BITS + 1) * STEPS };

void latencies_add_exact(struct latencies *latencies, uint64_t value)
{
    if (!latencies->count)
        latencies->least = value;
    vector_push(&latencies->exact, value);
    if (latencies->exact.count <= EXACT_LATENCIES)
        return;
    latencies->buckets = memory_new(BUCKETS, sizeof *latencies->buckets);
    vector_each(kept, &latencies->exact)
        latencies->buckets[latency_bucket(*kept)]++;
    vector_free(&latencies->exact);
}

static uint64_t middle_of(size_t bucket)
{
    size_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((bucket - shift * STEPS) << shift) + ((1ULL << shift) >> 1);
}

uint64_t latencies_percentile(struct latencies *latencies, unsigned percent)
{
    uint64_t rank = MAX((latencies->count * percent + 99) / 100, 1);
    if (!latencies->buckets) {
        if (latencies->sorted != latencies->count)
            vector_sort_by_key(&latencies->exact);
        latencies->sorted = latencies->count;
        return latencies->exact.items[rank - 1];
    }
    size_t bucket = 0;
    for (; rank > latencies->buckets[bucket]; bucket++)
        rank -= latencies->buckets[bucket];
    return MIN(MAX(middle_of(bucket), latencies->least), latencies->most);
}

static size_t bits_of(uint64_t value)
{
    return value ? 64 - (size_t)__builtin_clzll(value) : 0;
}

void latencies_by_octave(const struct latencies *latencies, uint64_t counts[LATENCY_OCTAVES])
{
    vector_each(value, &latencies->exact)
        counts[bits_of(*value)]++;
    for (size_t bucket = 0; latencies->buckets && bucket < BUCKETS; bucket++)
        counts[bits_of(middle_of(bucket))] += latencies->buckets[bucket];
}

void latencies_free(struct latencies *latencies)
{
    free(latencies->buckets);
    vector_free(&latencies->exact);
}
