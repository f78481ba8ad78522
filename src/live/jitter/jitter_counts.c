#include "live/jitter/jitter_counts.h"

#include "analysis/jitter/inference.h"
#include "base/clock.h"
#include "base/text.h"

struct reading {
    struct jitter_run *run;
    bool adds;
};

static void add_count(const struct reading *reading, const struct watch *watch, struct jitter_count count)
{
    if (reading->adds && count.events)
        jitter_add_count(reading->run->jitter, (uint32_t)watch->spinner.cpu, count);
}

/*
 * Returns the tick's period for the timer interrupt, and 0 for any other. It is the resolution of the coarse
 * clocks.
 */
static uint64_t tick_period(const struct interrupt_line *line)
{
    struct timespec period = {0};
    if (text_equal(line->label, "LOC") || text_equal(line->label, "HVS") || strstr(line->name, "arch_timer"))
        clock_getres(CLOCK_MONOTONIC_COARSE, &period);
    return nanoseconds_of(period);
}

static void take_interrupts(const struct reading *reading, const struct watch *watch,
                            const struct interrupt_line *line, uint64_t total)
{
    struct jitter_run *run = reading->run;
    struct map_entry *last = map_put(&run->interrupts, digest_of(line->label, strlen(line->label)).low,
                                     (uint64_t)watch->spinner.cpu);
    /* The kernel's counters have 32 bits. */
    struct jitter_count count = {.events = last->value ? (uint32_t)(total + 1 - last->value) : 0};
    last->value = total + 1;
    if (!count.events)
        return;
    count.cause = probe_set_interrupt_cause(&run->probes, line->label, line->name, &count.matched);
    count.matched &= watch->probes.descriptors.count && !watch->probes.lost;
    count.period = tick_period(line);
    add_count(reading, watch, count);
}

static void take_line(void *context, const struct interrupt_line *line)
{
    const struct reading *reading = context;
    const struct watch *watch = reading->run->watches, *end = watch + reading->run->watch_count;
    for (size_t column = 0; column < line->columns; column++) {
        while (watch < end && watch->spinner.cpu < line->cpus[column])
            watch++;
        if (watch < end && watch->spinner.cpu == line->cpus[column])
            take_interrupts(reading, watch, line, line->counts[column]);
    }
}

void jitter_counts_take(struct jitter_run *run, bool adds)
{
    struct reading reading = {.run = run, .adds = adds};
    uint32_t smi = jitter_cause(run->jitter, CAUSE_SMI, EVIDENCE_COUNTED, SMI_NAME);
    uint32_t thermal = jitter_cause(run->jitter, CAUSE_FREQUENCY, EVIDENCE_COUNTED, "thermal throttling");
    uint32_t cgroup = jitter_cause(run->jitter, CAUSE_TASK, EVIDENCE_COUNTED, THROTTLING_NAME);
    interrupts_visit(take_line, &reading);
    struct throttling throttling = cgroup_throttling();
    for (struct watch *watch = run->watches; watch < run->watches + run->watch_count; watch++) {
        uint64_t throttles = thermal_throttle_count(watch->spinner.cpu);
        add_count(&reading, watch,
                  (struct jitter_count){.cause = smi, .matched = true, .events = watch->smis});
        add_count(&reading, watch,
                  (struct jitter_count){.cause = thermal,
                                        .matched = false,
                                        .events = subtract_saturating(throttles, watch->thermal_throttles)});
        add_count(
            &reading, watch,
            (struct jitter_count){.cause = cgroup,
                                  .matched = false,
                                  .events = subtract_saturating(throttling.count, run->throttling.count),
                                  .ns = subtract_saturating(throttling.ns, run->throttling.ns)});
        watch->smis = 0;
        watch->thermal_throttles = throttles;
    }
    run->throttling = throttling;
}
