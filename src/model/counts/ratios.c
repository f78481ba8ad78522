#include "model/counts/ratios.h"

#include "base/text.h"

static bool covers_same_cores(const struct count *a, const struct count *b)
{
    return a->only_pmu && b->only_pmu ? text_equal(a->only_pmu, b->only_pmu) : a->only_pmu == b->only_pmu;
}

/* Whether `other` was counted on the same cores and at the same privilege levels. */
static bool is_comparable(const struct count *other, const struct count *count)
{
    return other->state == COUNTED && covers_same_cores(other, count) &&
           other->attr.exclude_kernel == count->attr.exclude_kernel &&
           other->attr.exclude_user == count->attr.exclude_user;
}

/* The comparable count of another generic event, or NULL. */
static const struct count *sibling(struct count_row row, uint32_t config)
{
    vector_each(other, &row.scope->list)
        if (is_comparable(other, row.count) && other->attr.type == row.count->attr.type &&
            (uint32_t)other->attr.config == config)
            return other;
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
static struct ratio rate(double factor, const struct counts *counts, struct count_row row, const char *unit)
{
    const struct count *count = row.count;
    if (count->only_pmu)
        return quotient(factor, count,
                        &(struct count){.value.mean = (double)count->enabled / counts->elapsed.count}, unit);
    vector_each(clock, &row.scope->list)
        if (clock->state == COUNTED && attr_is_clock(&clock->attr))
            return quotient(factor, count, clock, unit);
    return (struct ratio){0};
}

static struct ratio hardware_ratio(const struct counts *counts, struct count_row row)
{
    const struct count *count = row.count;
    const struct count *cycles = sibling(row, PERF_COUNT_HW_CPU_CYCLES);
    switch ((uint32_t)count->attr.config) {
    case PERF_COUNT_HW_CPU_CYCLES:
        return rate(1, counts, row, "GHz");
    case PERF_COUNT_HW_INSTRUCTIONS:
        return quotient(1, count, cycles, "insn per cycle");
    case PERF_COUNT_HW_BRANCH_MISSES:
        return quotient(100, count, sibling(row, PERF_COUNT_HW_BRANCH_INSTRUCTIONS), "% of all branches");
    case PERF_COUNT_HW_CACHE_MISSES:
        return quotient(100, count, sibling(row, PERF_COUNT_HW_CACHE_REFERENCES), "% of all cache refs");
    case PERF_COUNT_HW_STALLED_CYCLES_FRONTEND:
    case PERF_COUNT_HW_STALLED_CYCLES_BACKEND:
        return quotient(100, count, cycles, "% of all cycles");
    default:
        return (struct ratio){0};
    }
}

#define TOPDOWN "topdown-"

/* Looks up the top-down events for one row's ratio, and notes whether any of them was scaled. */
struct slot_reader {
    struct count_row row;
    bool is_scaled;
};

/* The comparable count of the event "topdown-NAME", or NAN. */
static double slots_of(struct slot_reader *reader, const char *name)
{
    vector_each(other, &reader->row.scope->list) {
        if (is_comparable(other, reader->row.count) &&
            text_equal(text_after(other->sysfs_name ?: "", TOPDOWN) ?: "", name)) {
            reader->is_scaled |= count_is_scaled(other);
            return other->value.mean;
        }
    }
    return NAN;
}

/*
 * Before Ice Lake, the four shares of level 1 are derived from five events (Yasin, "A Top-Down Method for
 * Performance Analysis and Counters Architecture"). As in perf, each share is shown beside one of them.
 */
static struct ratio derived_slots(struct slot_reader *reader, const char *name)
{
    double total = slots_of(reader, "total-slots"), retired = slots_of(reader, "slots-retired");
    double frontend = slots_of(reader, "fetch-bubbles"), recovery = slots_of(reader, "recovery-bubbles");
    /* Silvermont has no event for recovery. */
    double wasted = slots_of(reader, "slots-issued") - retired + (isnan(recovery) ? 0 : recovery);
    const struct {
        const char *event, *unit;
        double slots;
    } shares[] = {
        {.event = "slots-retired", .unit = "% retiring", .slots = retired},
        {.event = "slots-issued", .unit = "% bad speculation", .slots = wasted},
        {.event = "fetch-bubbles", .unit = "% frontend bound", .slots = frontend},
        {.event = "total-slots", .unit = "% backend bound", .slots = total - retired - wasted - frontend},
    };
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        if (text_equal(name, shares[i].event))
            return (struct ratio){.value = 100 * shares[i].slots / total, .unit = shares[i].unit};
    return (struct ratio){0};
}

/* From Ice Lake on, each share has an event. The four of level 1 add up to all slots. */
static struct ratio counted_slots(struct slot_reader *reader, const char *name)
{
    enum { LEVEL_1_SHARES = 4 };
    static const char *const events[] = {"retiring",  "bad-spec",      "fe-bound",  "be-bound",
                                         "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound"};
    static const char *const units[] = {"% retiring",      "% bad speculation",  "% frontend bound",
                                        "% backend bound", "% heavy operations", "% branch mispredict",
                                        "% fetch latency", "% memory bound"};
    int index = TEXT_INDEX(name, events);
    if (index < 0)
        return (struct ratio){0};
    double total = 0;
    for (size_t i = 0; i < LEVEL_1_SHARES; i++)
        total += slots_of(reader, events[i]);
    return (struct ratio){.value = 100 * slots_of(reader, name) / total, .unit = units[index]};
}

/* The share of the pipeline's slots that a top-down event stands for. */
static struct ratio topdown_ratio(struct count_row row)
{
    struct slot_reader reader = {.row = row};
    const char *name = text_after(row.count->sysfs_name, TOPDOWN);
    struct ratio ratio = counted_slots(&reader, name);
    if (!ratio.unit)
        ratio = derived_slots(&reader, name);
    if (!ratio.unit || !isfinite(ratio.value))
        return (struct ratio){0};
    /* A difference of counts can fall slightly below 0. */
    return (struct ratio){.value = MAX(ratio.value, 0), .unit = ratio.unit, .is_scaled = reader.is_scaled};
}

struct ratio counts_ratio(const struct counts *counts, struct count_row row)
{
    static const char *const rate_units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    enum { CACHE_AND_OPERATION = 0xffff, CACHE_MISS = PERF_COUNT_HW_CACHE_RESULT_MISS << 16 };
    const struct count *count = row.count;
    struct ratio ratio = {0};
    if (count->state != COUNTED || count->unit)
        return ratio;
    if (attr_is_clock(&count->attr))
        return quotient(1, count, &(struct count){.value = counts->counted_time}, "CPUs utilized");
    if (count->sysfs_name && text_after(count->sysfs_name, TOPDOWN))
        ratio = topdown_ratio(row);
    else if (count->attr.type == PERF_TYPE_HARDWARE)
        ratio = hardware_ratio(counts, row);
    else if (count->attr.type == PERF_TYPE_HW_CACHE && count->attr.config & CACHE_MISS)
        ratio =
            quotient(100, count, sibling(row, count->attr.config & CACHE_AND_OPERATION), "% of all accesses");
    if (ratio.unit)
        return ratio;
    ratio = rate(1e9, counts, row, rate_units[0]);
    for (size_t i = 1; ratio.value >= 1000 && i < COUNT_OF(rate_units); i++) {
        ratio.value /= 1000;
        ratio.unit = rate_units[i];
    }
    return ratio;
}
