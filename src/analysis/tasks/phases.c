#include "analysis/tasks/phases.h"

#include "base/map.h"
#include "base/sort.h"

/*
 * These values were chosen by judgement, not measured. A load is a mean number of busy CPUs. ONE_CPU_LOAD is
 * above 1 because one busy CPU may be accompanied by a little other work, such as make's own. SOME_CPUS_BUSY
 * is told apart from MOST_CPUS_BUSY only if the peak load is at least LOWEST_DIVIDED_PEAK. A change that
 * lasts fewer slices than SHORTEST_PHASE is not shown.
 */
#define IDLE_LOAD 0.15
#define ONE_CPU_LOAD 1.2
#define LOWEST_DIVIDED_PEAK 4.0
enum { SHORTEST_PHASE = 4 };

static enum parallelism parallelism_of(const struct phase *phase, double peak)
{
    double load = phase_load(phase);
    if (load <= ONE_CPU_LOAD)
        return load <= IDLE_LOAD ? NO_CPU_BUSY : ONE_CPU_BUSY;
    return peak >= LOWEST_DIVIDED_PEAK && load <= peak / 2 ? SOME_CPUS_BUSY : MOST_CPUS_BUSY;
}

/* Joins neighbours of equal parallelism, and gives each phase shorter than `shortest` to a neighbour. */
static void join_phases(phase_list *phases, double peak, uint64_t shortest)
{
    size_t kept = 0;
    vector_each(phase, phases) {
        struct phase *before = kept ? &phases->items[kept - 1] : NULL;
        phase->parallelism = parallelism_of(phase, peak);
        if (before && (before->parallelism == phase->parallelism || phase->end - phase->start < shortest ||
                       before->end - before->start < shortest)) {
            before->end = phase->end;
            before->cpu_time = add_saturating(before->cpu_time, phase->cpu_time);
            before->parallelism = parallelism_of(before, peak);
        } else {
            phases->items[kept++] = *phase;
        }
    }
    phases->count = kept;
}

static void find_busiest(phase_list *phases, const cpu_uses *uses)
{
    size_t next = 0;
    vector_each(phase, phases) {
        AUTO_MAP struct map sums = {0};
        for (; next < uses->count && uses->items[next].time < phase->end; next++) {
            const struct cpu_use *use = &uses->items[next];
            struct map_entry *sum = map_put(&sums, use->process, 0);
            sum->value = add_saturating(sum->value, MAX(use->cpu_time, 1));
            if (sum->value > phase->busiest_time) {
                phase->busiest = use->process;
                phase->busiest_time = sum->value;
            }
        }
    }
}

void phases_find(phase_list *phases, cpu_uses *uses, uint64_t first, uint64_t last, uint64_t slice)
{
    vector_sort_by_key(uses, time);
    size_t next = 0;
    double peak = 0;
    for (uint64_t start = first; start < last; start = vector_last(phases)->end) {
        struct phase phase = {.start = start, .end = MIN(add_saturating(start - start % slice, slice), last)};
        for (; next < uses->count && uses->items[next].time < phase.end; next++)
            phase.cpu_time = add_saturating(phase.cpu_time, uses->items[next].cpu_time);
        peak = MAX(peak, (double)phase.cpu_time / (double)slice);
        vector_push(phases, phase);
    }
    join_phases(phases, peak, 0);
    join_phases(phases, peak, SHORTEST_PHASE * slice);
    join_phases(phases, peak, 0);
    find_busiest(phases, uses);
}
