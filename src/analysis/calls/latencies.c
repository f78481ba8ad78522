#include "analysis/calls/latencies.h"

#include "base/sort.h"

void latencies_add_exact(struct latencies *latencies, uint64_t value)
{
    if (!latencies->count)
        latencies->least = value;
    vector_push(&latencies->exact, value);
    if (latencies->exact.count <= EXACT_LATENCIES)
        return;
    latencies->buckets = memory_new(HISTOGRAM_BINS(LATENCY_BITS), sizeof *latencies->buckets);
    vector_each(kept, &latencies->exact)
        latencies->buckets[histogram_bin(*kept, LATENCY_BITS)]++;
    vector_free(&latencies->exact);
}

uint64_t latencies_percentile(struct latencies *latencies, unsigned percent)
{
    uint64_t rank = MAX((latencies->count * percent + 99) / 100, 1);
    if (!latencies->buckets) {
        if (latencies->sorted != latencies->count)
            numbers_sort(&latencies->exact);
        latencies->sorted = latencies->count;
        return latencies->exact.items[rank - 1];
    }
    return MIN(MAX(histogram_at_rank(latencies->buckets, LATENCY_BITS, rank), latencies->least),
               latencies->most);
}

void latencies_by_octave(const struct latencies *latencies, uint64_t counts[OCTAVES])
{
    vector_each(value, &latencies->exact)
        counts[histogram_bin(*value, 0)]++;
    if (latencies->buckets)
        histogram_by_octave(latencies->buckets, LATENCY_BITS, counts);
}

void latencies_free(struct latencies *latencies)
{
    free(latencies->buckets);
    vector_free(&latencies->exact);
}
