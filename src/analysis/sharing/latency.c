#include "analysis/sharing/latency.h"

#include "base/sort.h"
#include "base/vector.h"

#include <math.h>

struct bucket {
    uint64_t cycles, count;
};

void load_latencies_merge(struct load_latencies *latencies, struct load_latencies *part)
{
    if (!latencies->counts.count)
        SWAP(*latencies, *part);
    map_each(entry, &part->counts)
        map_put(&latencies->counts, entry->first, 0)->value += entry->value;
    map_free(&part->counts);
}

struct latency_summary load_latencies_summarise(const struct load_latencies *latencies, uint64_t threshold)
{
    AUTO_VECTOR VECTOR(struct bucket) buckets = {0};
    struct latency_summary summary = {.threshold = threshold};
    double sum = 0, squares = 0;
    map_each(entry, &latencies->counts) {
        if (entry->first <= threshold)
            continue;
        vector_push(&buckets, (struct bucket){.cycles = entry->first, .count = entry->value});
        summary.count += entry->value;
        sum += (double)entry->first * (double)entry->value;
    }
    vector_sort_by_key(&buckets, cycles);
    summary.mean = summary.count ? sum / (double)summary.count : NAN;
    uint64_t passed = 0, commonest = 0;
    vector_each(bucket, &buckets) {
        summary.minimum = summary.minimum ?: bucket->cycles;
        summary.maximum = bucket->cycles;
        summary.mode = bucket->count > commonest ? bucket->cycles : summary.mode;
        summary.median = 2 * passed < summary.count ? bucket->cycles : summary.median;
        commonest = MAX(commonest, bucket->count);
        passed += bucket->count;
        squares += pow((double)bucket->cycles - summary.mean, 2) * (double)bucket->count;
    }
    summary.deviation = summary.count > 1 ? sqrt(squares / (double)(summary.count - 1)) : NAN;
    return summary;
}

struct latency_summary load_latencies_beyond(const struct load_latencies *latencies,
                                             const struct latency_summary *all)
{
    double threshold = all->mean + 3 * all->deviation;
    return load_latencies_summarise(latencies,
                                    threshold < (double)INT64_MAX ? (uint64_t)threshold : UINT64_MAX);
}
