#include "live/jitter/jitter_counts.h"

#include "analysis/jitter/inference.h"
#include "base/clock.h"
#include "base/text.h"

struct taking {
    struct jitter_run *run;
    bool tell;
};

static void tell_count(const struct taking *taking, const struct watch *watch, struct jitter_count count)
{
    if (taking->tell && count.events)
        jitter_add_count(taking->run->jitter, (uint32_t)watch->spinner.cpu, count);
}

/* The coarse clocks move once a tick. */
static uint64_t tick_period(const struct interrupt_line *line)
{
    struct timespec period = {0};
    if (text_equal(line->label, "LOC") || text_equal(line->label, "HVS") || strstr(line->name, "arch_timer"))
        clock_getres(CLOCK_MONOTONIC_COARSE, &period);
    return nanoseconds_of(period);
}

static void take_interrupts(const struct taking *taking, const struct watch *watch,
                            const struct interrupt_line *line, uint64_t total)
{
    struct jitter_run *run = taking->run;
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
    tell_count(taking, watch, count);
}

static void take_line(void *context, const struct interrupt_line *line)
{
    const struct taking *taking = context;
    const struct watch *watch = taking->run->watches, *end = watch + taking->run->watch_count;
    for (size_t column = 0; column < line->columns; column++) {
        while (watch < end && watch->spinner.cpu < line->cpus[column])
            watch++;
        if (watch < end && watch->spinner.cpu == line->cpus[column])
            take_interrupts(taking, watch, line, line->counts[column]);
    }
}

void jitter_counts_take(struct jitter_run *run, bool tell)
{
    struct taking taking = {.run = run, .tell = tell};
    uint32_t smi = jitter_cause(run->jitter, CAUSE_SMI, EVIDENCE_COUNTED, SMI_NAME);
    uint32_t thermal = jitter_cause(run->jitter, CAUSE_FREQUENCY, EVIDENCE_COUNTED, "thermal throttling");
    uint32_t cgroup = jitter_cause(run->jitter, CAUSE_TASK, EVIDENCE_COUNTED, THROTTLING_NAME);
    interrupts_visit(take_line, &taking);
    struct throttling throttling = cgroup_throttling();
    for (struct watch *watch = run->watches; watch < run->watches + run->watch_count; watch++) {
        uint64_t throttles = thermal_throttle_count(watch->spinner.cpu);
        tell_count(&taking, watch,
                   (struct jitter_count){.cause = smi, .matched = true, .events = watch->smis});
        tell_count(&taking, watch,
                   (struct jitter_count){.cause = thermal,
                                         .matched = false,
                                         .events = subtract_saturating(throttles, watch->thermal_throttles)});
        tell_count(
            &taking, watch,
            (struct jitter_count){.cause = cgroup,
                                  .matched = false,
                                  .events = subtract_saturating(throttling.count, run->throttling.count),
                                  .ns = subtract_saturating(throttling.ns, run->throttling.ns)});
        watch->smis = 0;
        watch->thermal_throttles = throttles;
    }
    run->throttling = throttling;
}
