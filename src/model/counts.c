#include "model/counts.h"

#include "base/text.h"

static bool covers_same_cores(const struct count *a, const struct count *b)
{
    return a->only_pmu && b->only_pmu ? text_equal(a->only_pmu, b->only_pmu) : a->only_pmu == b->only_pmu;
}

/* The count of another generic event on the same cores and at the same privilege levels, or NULL. */
static const struct count *sibling(const struct counts *counts, const struct count *of, uint32_t config)
{
    vector_each(count, &counts->list)
        if (count->state == COUNTED && count->attr.type == of->attr.type &&
            (uint32_t)count->attr.config == config && covers_same_cores(count, of) &&
            count->attr.exclude_kernel == of->attr.exclude_kernel &&
            count->attr.exclude_user == of->attr.exclude_user)
            return count;
    return NULL;
}

/* `factor` times the count, divided by another, which may be NULL. */
static struct ratio quotient(double factor, const struct count *part, const struct count *whole,
                             const char *unit)
{
    if (!whole || whole->value.mean <= 0)
        return (struct ratio){0};
    return (struct ratio){.value = factor * part->value.mean / whole->value.mean,
                          .unit = unit,
                          .is_scaled = count_is_scaled(part) || count_is_scaled(whole)};
}

/* `factor` times the count for each nanosecond of CPU time on the cores that it covers. */
static struct ratio rate(double factor, const struct counts *counts, const struct count *count,
                         const char *unit)
{
    if (count->only_pmu)
        return quotient(factor, count,
                        &(struct count){.value.mean = (double)count->enabled / counts->elapsed.count}, unit);
    vector_each(clock, &counts->list)
        if (clock->state == COUNTED && attr_is_clock(&clock->attr))
            return quotient(factor, count, clock, unit);
    return (struct ratio){0};
}

static struct ratio hardware_ratio(const struct counts *counts, const struct count *count)
{
    const struct count *cycles = sibling(counts, count, PERF_COUNT_HW_CPU_CYCLES);
    switch ((uint32_t)count->attr.config) {
    case PERF_COUNT_HW_CPU_CYCLES:
        return rate(1, counts, count, "GHz");
    case PERF_COUNT_HW_INSTRUCTIONS:
        return quotient(1, count, cycles, "insn per cycle");
    case PERF_COUNT_HW_BRANCH_MISSES:
        return quotient(100, count, sibling(counts, count, PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
                        "% of all branches");
    case PERF_COUNT_HW_CACHE_MISSES:
        return quotient(100, count, sibling(counts, count, PERF_COUNT_HW_CACHE_REFERENCES),
                        "% of all cache refs");
    case PERF_COUNT_HW_STALLED_CYCLES_FRONTEND:
    case PERF_COUNT_HW_STALLED_CYCLES_BACKEND:
        return quotient(100, count, cycles, "% of all cycles");
    default:
        return (struct ratio){0};
    }
}

struct ratio counts_ratio(const struct counts *counts, const struct count *count)
{
    static const char *const rate_units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    enum { CACHE_AND_OPERATION = 0xffff, CACHE_MISS = PERF_COUNT_HW_CACHE_RESULT_MISS << 16 };
    struct ratio ratio = {0};
    if (count->state != COUNTED || count->unit)
        return ratio;
    if (attr_is_clock(&count->attr))
        return quotient(1, count, &(struct count){.value = counts->elapsed}, "CPUs utilized");
    if (count->attr.type == PERF_TYPE_HARDWARE)
        ratio = hardware_ratio(counts, count);
    else if (count->attr.type == PERF_TYPE_HW_CACHE && count->attr.config & CACHE_MISS)
        ratio = quotient(100, count, sibling(counts, count, count->attr.config & CACHE_AND_OPERATION),
                         "% of all accesses");
    if (ratio.unit)
        return ratio;
    ratio = rate(1e9, counts, count, rate_units[0]);
    for (size_t i = 1; ratio.value >= 1000 && i < COUNT_OF(rate_units); i++) {
        ratio.value /= 1000;
        ratio.unit = rate_units[i];
    }
    return ratio;
}

void counts_free(struct counts *counts)
{
    vector_each(count, &counts->list)
        free(count->name);
    vector_free(&counts->list);
}
