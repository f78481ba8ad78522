#include "model/counts.h"

/* The count of another generic event on the same PMU and at the same privilege levels, or 0. */
static double sibling(const struct counts *counts, const struct count *of, uint32_t config)
{
    vector_each(count, &counts->list)
        if (count->state == COUNTED && count->attr.type == of->attr.type &&
            count->attr.config == (of->attr.config >> 32 << 32 | config) &&
            count->attr.exclude_kernel == of->attr.exclude_kernel &&
            count->attr.exclude_user == of->attr.exclude_user)
            return count->value.mean;
    return 0;
}

static double cpu_time(const struct counts *counts)
{
    vector_each(count, &counts->list)
        if (count->state == COUNTED && attr_is_clock(&count->attr))
            return count->value.mean;
    return 0;
}

static struct ratio quotient(double part, double whole, const char *unit)
{
    return whole > 0 ? (struct ratio){part / whole, unit} : (struct ratio){0};
}

static struct ratio hardware_ratio(const struct counts *counts, const struct count *count)
{
    double value = count->value.mean, cycles = sibling(counts, count, PERF_COUNT_HW_CPU_CYCLES);
    switch ((uint32_t)count->attr.config) {
    case PERF_COUNT_HW_CPU_CYCLES:
        return quotient(value, cpu_time(counts), "GHz");
    case PERF_COUNT_HW_INSTRUCTIONS:
        return quotient(value, cycles, "insn per cycle");
    case PERF_COUNT_HW_BRANCH_MISSES:
        return quotient(100 * value, sibling(counts, count, PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
                        "% of all branches");
    case PERF_COUNT_HW_CACHE_MISSES:
        return quotient(100 * value, sibling(counts, count, PERF_COUNT_HW_CACHE_REFERENCES),
                        "% of all cache refs");
    case PERF_COUNT_HW_STALLED_CYCLES_FRONTEND:
    case PERF_COUNT_HW_STALLED_CYCLES_BACKEND:
        return quotient(100 * value, cycles, "% of all cycles");
    default:
        return (struct ratio){0};
    }
}

struct ratio counts_ratio(const struct counts *counts, const struct count *count)
{
    static const char *const rates[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    struct ratio ratio = {0};
    if (count->state != COUNTED || count->unit)
        return ratio;
    if (attr_is_clock(&count->attr))
        return quotient(count->value.mean, counts->elapsed.mean, "CPUs utilized");
    if (count->attr.type == PERF_TYPE_HARDWARE)
        ratio = hardware_ratio(counts, count);
    else if (count->attr.type == PERF_TYPE_HW_CACHE && count->attr.config >> 16 & 1)
        ratio = quotient(100 * count->value.mean, sibling(counts, count, count->attr.config & 0xffff),
                         "% of all accesses");
    if (ratio.unit)
        return ratio;
    ratio = quotient(1e9 * count->value.mean, cpu_time(counts), rates[0]);
    for (size_t i = 1; ratio.value >= 1000 && i < COUNT_OF(rates); i++)
        ratio = (struct ratio){ratio.value / 1000, rates[i]};
    return ratio;
}
