#include "live/count/counting.h"

#include "base/clock.h"
#include "base/generic_events.h"
#include "base/text.h"
#include "live/run/run.h"

/* One run of the command, or the only run on another target. */
struct repetition {
    struct counting_options *options;
    struct run run;
    struct target target;
    struct counters counters;
    uint64_t began, last_read;
    uint64_t intervals; /* How many intervals have ended. */
};

/*
 * The copies of an event make one row, unless some could not be opened: the sum would then pass for the
 * whole.
 */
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
        /* A task that never ran counted a true 0; a counter that was always multiplexed out did not. */
        if (amount.running || !amount.enabled)
            spread_add(&count->value, value);
        if (counter->state == COUNTER_OPEN)
            count->state = count->value.count > 0 ? COUNTED : COUNT_NEVER_RAN;
        else
            count->state = counter->state == COUNTER_FORBIDDEN ? COUNT_FORBIDDEN : COUNT_UNSUPPORTED;
    }
}

static void read_counters(struct repetition *repetition)
{
    const struct counting_options *options = repetition->options;
    uint64_t now = clock_now();
    counters_read(&repetition->counters);
    if (options->interval) {
        CLEANUP(counts_free) struct counts interval = {.since_start = now - repetition->began};
        spread_add(&interval.elapsed, (double)(now - repetition->last_read));
        add_counts(&interval, &repetition->counters, SINCE_PREVIOUS_READING);
        options->on_interval(options->context, &interval);
    }
    repetition->last_read = now;
}

static uint64_t time_left_in_interval(void *context)
{
    const struct repetition *repetition = context;
    uint64_t end = repetition->began + (repetition->intervals + 1) * repetition->options->interval;
    return subtract_saturating(end, clock_now());
}

/* The last interval is left to the reading that follows the loop. */
static enum loop_action service_counters(void *context, const struct run_wakeup *wakeup)
{
    struct repetition *repetition = context;
    if (wakeup->is_last || time_left_in_interval(repetition))
        return LOOP_CONTINUE;
    if (++repetition->intervals == repetition->options->most_intervals)
        return LOOP_STOP;
    read_counters(repetition);
    return LOOP_CONTINUE;
}

static bool add_default_events(event_specs *events, const struct target *target, struct error *error)
{
    return event_specs_parse(target->system_wide ? "cpu-clock" : "task-clock", events, error) &&
           event_specs_parse(
               "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses",
               events, error);
}

static bool count_once(struct repetition *repetition, char *const *command, struct counting_result *result,
                       struct error *error)
{
    struct counting_options *options = repetition->options;
    struct run *run = &repetition->run;
    struct target *target = &repetition->target;
    if (!run_prepare_command(run, command, options->command_output, error) ||
        !target_resolve(target, &options->target, run->workload.pid, error) ||
        (!options->events.count && !add_default_events(&options->events, target, error)))
        return false;
    if (!counters_open(&repetition->counters, &options->events, target, &result->forbidden)) {
        *error = result->forbidden;
        return false;
    }
    run_watch_target(run, target);
    if (options->interval)
        run_add_source(run, (struct run_source){.context = repetition,
                                                .service = service_counters,
                                                .longest_sleep = time_left_in_interval});
    if (!target->is_command)
        counters_enable(&repetition->counters);
    count_check_begin_run(&result->check, target);
    repetition->began = repetition->last_read = clock_now();
    if (!run_start_command(run, error) || !run_loop(run, error))
        return false;
    read_counters(repetition);
    uint64_t elapsed = repetition->last_read - repetition->began;
    count_check_end_run(&result->check, &repetition->counters, elapsed, workload_has_exited(&run->workload));
    run_end_command(run);
    add_counts(&result->totals, &repetition->counters, SINCE_START);
    spread_add(&result->totals.elapsed, (double)elapsed);
    if (target->is_command) {
        spread_add(&result->totals.user_time, (double)nanoseconds_of_timeval(run->workload.usage.ru_utime));
        spread_add(&result->totals.system_time, (double)nanoseconds_of_timeval(run->workload.usage.ru_stime));
    }
    return true;
}

bool counting_run(struct counting_options *options, char *const *command, struct counting_result *result,
                  struct error *error)
{
    bool counted = true;
    for (uint64_t i = 0; counted && !signals_interrupted() && i < MAX(options->repeats, 1); i++) {
        struct repetition repetition = {.options = options, .run = run_open(), .target.cgroup = -1};
        counted = count_once(&repetition, command, result, error);
        run_close(&repetition.run);
        result->status = result->status ?: repetition.run.workload.status;
        count_check_close_run(&result->check);
        counters_close(&repetition.counters);
        target_free(&repetition.target);
    }
    signals_release();
    return counted;
}
