#include "live/count/counting.h"

#include "base/clock.h"
#include "base/generic_events.h"
#include "base/text.h"
#include "kernel/tasks/workload.h"

struct run {
    struct counting_options *options;
    struct workload workload;
    struct target target;
    struct counters counters;
    struct signals *signals;
    uint64_t began, last_read;
};

/* The copies of an event make one row, unless some could not be opened: the sum would then pass for the
 * whole. */
static bool is_merged(const struct counters *counters, const struct counter *counter)
{
    if (!counter->spec->copy_set)
        return false;
    vector_each(other, &counters->list)
        if (other->spec->copy_set == counter->spec->copy_set && other->state != counter->state)
            return false;
    return true;
}

/* Adds up the row that begins with this counter. False if the counter belongs to an earlier row. */
static bool sum_row(const struct counters *counters, size_t first, enum counter_span span,
                    struct counter_amount *sum)
{
    const struct counter *list = counters->list.items;
    if (!is_merged(counters, &list[first])) {
        counters_add_amount(counters, first, span, sum);
        return true;
    }
    for (size_t i = 0; i < counters->list.count; i++) {
        if (list[i].spec->copy_set != list[first].spec->copy_set)
            continue;
        if (i < first)
            return false;
        counters_add_amount(counters, i, span, sum);
    }
    return true;
}

static struct count new_row(const struct counters *counters, const struct counter *counter)
{
    const struct event_spec *spec = counter->spec;
    bool merged = is_merged(counters, counter);
    return (struct count){.name = merged ? event_name_without_core_pmu(spec->name) : text_copy(spec->name),
                          .unit = spec->unit,
                          .only_pmu = !merged && counters_has_cpu_without(counters, spec) ? spec->pmu : NULL,
                          .attr = spec->attr};
}

/* Adds one run or interval to `counts`. */
static void add_counts(struct counts *counts, const struct counters *counters, enum counter_span span)
{
    for (size_t i = 0, row = 0; i < counters->list.count; i++) {
        const struct counter *counter = &counters->list.items[i];
        struct counter_amount amount = {0};
        if (!sum_row(counters, i, span, &amount))
            continue;
        if (row == counts->list.count)
            vector_push(&counts->list, new_row(counters, counter));
        struct count *count = &counts->list.items[row++];
        double value = counter_amount_estimate(&amount);
        count->enabled += amount.enabled;
        count->running += amount.running;
        /* A task that never ran counted a true 0; a counter that never got its turn did not. */
        if (amount.running || !amount.enabled)
            spread_add(&count->value, value);
        if (counter->state == COUNTER_OPEN)
            count->state = count->value.count > 0 ? COUNTED : COUNT_NEVER_RAN;
        else
            count->state = counter->state == COUNTER_FORBIDDEN ? COUNT_FORBIDDEN : COUNT_UNSUPPORTED;
    }
}

static void read_counters(struct run *run, uint64_t now)
{
    counters_read(&run->counters);
    if (run->options->interval) {
        CLEANUP(counts_free) struct counts interval = {.since_start = now - run->began};
        spread_add(&interval.elapsed, (double)(now - run->last_read));
        add_counts(&interval, &run->counters, SINCE_PREVIOUS_READING);
        run->options->on_interval(run->options->context, &interval);
    }
    run->last_read = now;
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
    count_check_begin_run(&result->check, &run->target);
    run->began = run->last_read = clock_now();
    if (!workload_start(&run->workload, error))
        return false;
    wait_for_end(run);
    read_counters(run, clock_now());
    count_check_end_run(&result->check, &run->counters, run->last_read - run->began,
                        workload_has_exited(&run->workload));
    signals_take(run->signals);
    workload_cut_short(&run->workload);
    add_counts(&result->totals, &run->counters, SINCE_START);
    spread_add(&result->totals.elapsed, (double)(run->last_read - run->began));
    if (run->target.is_command) {
        spread_add(&result->totals.user_time, (double)nanoseconds_of_timeval(run->workload.usage.ru_utime));
        spread_add(&result->totals.system_time, (double)nanoseconds_of_timeval(run->workload.usage.ru_stime));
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
        struct run run = {.options = options, .signals = &signals, .target.cgroup = -1};
        counted = count_once(&run, command, result, error);
        workload_cut_short(&run.workload);
        result->status = result->status ?: run.workload.status;
        counters_close(&run.counters);
        target_free(&run.target);
    }
    signals_release();
    return counted;
}
