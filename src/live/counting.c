#include "live/counting.h"

#include "base/clock.h"
#include "kernel/workload.h"

struct run {
    struct counting_options *options;
    struct workload workload;
    struct target target;
    struct counters counters;
    VECTOR(struct counter_growth) sums;
    struct signals *signals;
    uint64_t began, last_read;
};

static void add_growth(struct counts *counts, const struct run *run, size_t index,
                       struct counter_growth growth)
{
    const struct event_spec *spec = &run->options->events.items[index];
    enum counter_state state = run->counters.list.items[index].state;
    vector_extend(&counts->list, index + 1);
    struct count *count = &counts->list.items[index];
    count->name = spec->name;
    count->unit = spec->unit;
    count->attr = spec->attr;
    count->enabled += growth.enabled;
    count->running += growth.running;
    /* A task that never ran counted a true 0; a counter that never got its turn did not. */
    if (growth.running || !growth.enabled)
        spread_add(&count->value, growth.value * spec->scale);
    count->state = state == COUNTER_FORBIDDEN     ? COUNT_FORBIDDEN
                   : state == COUNTER_UNSUPPORTED ? COUNT_UNSUPPORTED
                   : count->value.count > 0       ? COUNTED
                                                  : COUNT_NEVER_RAN;
}

static void read_counters(struct run *run, uint64_t now)
{
    struct counts interval = {.since_start = now - run->began};
    spread_add(&interval.elapsed, (double)(now - run->last_read));
    run->last_read = now;
    vector_extend(&run->sums, run->counters.list.count);
    for (size_t i = 0; i < run->sums.count; i++) {
        struct counter_growth growth = counter_read(&run->counters.list.items[i]), *sum = &run->sums.items[i];
        *sum = (struct counter_growth){sum->value + growth.value, sum->enabled + growth.enabled,
                                       sum->running + growth.running};
        add_growth(&interval, run, i, growth);
    }
    if (run->options->interval)
        run->options->on_interval(run->options->context, &interval);
    vector_free(&interval.list);
}

static void wait_for_end(struct run *run)
{
    const struct counting_options *options = run->options;
    /* A command's end wakes us; that of other tasks has to be looked for. */
    uint64_t longest_sleep = run->workload.pid ? 3600 * SECOND : SECOND / 10, intervals = 1;
    while (run->workload.pid ? !workload_has_exited(&run->workload) : target_lives(&run->target)) {
        uint64_t next = options->interval ? run->began + intervals * options->interval : UINT64_MAX;
        if (!signals_wait(run->signals, MIN(subtract_saturating(next, clock_now()), longest_sleep)))
            return;
        if (clock_now() < next)
            continue;
        if (intervals++ == options->most_intervals)
            return;
        read_counters(run, clock_now());
    }
}

static double nanoseconds_in(struct timeval time)
{
    return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3;
}

static bool count_once(struct run *run, char *const *command, struct counting_result *result,
                       struct error *error)
{
    struct counting_options *options = run->options;
    if ((command && !workload_prepare(&run->workload, command, options->command_output, error)) ||
        !target_resolve(&run->target, &options->target, run->workload.pid, error))
        return false;
    if (!options->events.count &&
        (!event_specs_parse(run->target.system_wide ? "cpu-clock" : "task-clock", &options->events, error) ||
         !event_specs_parse(
             "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses",
             &options->events, error)))
        return false;
    if (!counters_open(&run->counters, &options->events, &run->target, &result->forbidden)) {
        *error = result->forbidden;
        return false;
    }
    if (!run->target.is_command)
        counters_enable(&run->counters);
    run->began = run->last_read = clock_now();
    if (!workload_start(&run->workload, error))
        return false;
    wait_for_end(run);
    read_counters(run, clock_now());
    signals_take(run->signals);
    workload_cut_short(&run->workload);
    for (size_t i = 0; i < run->sums.count; i++)
        add_growth(&result->totals, run, i, run->sums.items[i]);
    spread_add(&result->totals.elapsed, (double)(run->last_read - run->began));
    if (run->target.is_command) {
        spread_add(&result->totals.user_time, nanoseconds_in(run->workload.usage.ru_utime));
        spread_add(&result->totals.system_time, nanoseconds_in(run->workload.usage.ru_stime));
    }
    return true;
}

bool counting_run(struct counting_options *options, char *const *command, struct counting_result *result,
                  struct error *error)
{
    CLEANUP(signals_close) struct signals signals = signals_capture();
    limits_raise();
    bool counted = true;
    for (uint64_t i = 0; counted && !signals_interrupted() && i < MAX(options->repeats, 1); i++) {
        struct run run = {options, .signals = &signals, .target.cgroup = -1};
        counted = count_once(&run, command, result, error);
        workload_cut_short(&run.workload);
        result->status = result->status ?: run.workload.status;
        counters_close(&run.counters);
        target_free(&run.target);
        vector_free(&run.sums);
    }
    signals_release();
    return counted;
}
