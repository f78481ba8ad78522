#include "live/count/counting.h"

#include "base/clock.h"
#include "live/count/count_rows.h"
#include "live/run/control.h"
#include "live/run/run.h"

#include <unistd.h>

/* One run of the command, or the only run on another target. */
struct repetition {
    struct counting_options *options;
    struct counting_result *result;
    struct control *control;
    struct run run;
    struct target target;
    struct counters counters;
    struct scopes scopes;
    bool is_counting;
    uint64_t delay_end;        /* When the start delay ends, or 0 if there is none left. */
    uint64_t began, last_read; /* The elapsed time runs from `began`, which a start delay postpones. */
    uint64_t intervals;        /* How many intervals have ended. */
};

static void read_counters(struct repetition *repetition)
{
    const struct counting_options *options = repetition->options;
    uint64_t now = clock_now();
    counters_read(&repetition->counters);
    scopes_advance_tools(&repetition->scopes, now, repetition->is_counting);
    scopes_read_tools(&repetition->scopes);
    if (repetition->delay_end)
        repetition->began = repetition->last_read = now;
    if (options->interval) {
        CLEANUP(counts_free) struct counts interval = {.since_start = MAX(now - repetition->began, 1)};
        count_rows_add(&interval, &repetition->counters, &repetition->scopes, SINCE_PREVIOUS_READING,
                       now - repetition->last_read);
        if (target_options_cover_all_threads(&options->target))
            count_rows_hide_zeroes(&interval);
        options->on_interval(options->context, &interval);
    }
    repetition->last_read = now;
}

static void begin_elapsed_time(struct repetition *repetition, uint64_t now)
{
    repetition->delay_end = 0;
    repetition->began = repetition->last_read = now;
    if (repetition->options->timeout)
        repetition->run.deadline = add_saturating(now, repetition->options->timeout);
}

static void announce_switch(const struct repetition *repetition)
{
    const struct counting_options *options = repetition->options;
    if (options->on_switch)
        options->on_switch(options->context, repetition->is_counting);
}

/* Switches counting on or off while the target runs. */
static void switch_counting(struct repetition *repetition, bool on)
{
    struct count_check *check = &repetition->result->check;
    if (on != repetition->is_counting) {
        if (!on)
            count_check_stop(check, &repetition->target);
        counters_enable(&repetition->counters, on);
        uint64_t now = clock_now();
        scopes_advance_tools(&repetition->scopes, now, repetition->is_counting);
        if (on)
            count_check_start(check, &repetition->target, true);
        if (repetition->delay_end)
            begin_elapsed_time(repetition, now);
        repetition->is_counting = on;
    }
    announce_switch(repetition);
}

static enum loop_action service_control(void *context, const struct run_wakeup *wakeup)
{
    struct repetition *repetition = context;
    enum loop_action action = LOOP_CONTINUE;
    if (wakeup->is_readable)
        control_receive(repetition->control);
    for (enum control_command command; (command = control_next(repetition->control));) {
        if (command == CONTROL_ENABLE || command == CONTROL_DISABLE)
            switch_counting(repetition, command == CONTROL_ENABLE);
        else if (command == CONTROL_STOP)
            action = LOOP_STOP;
        else if (command != CONTROL_PING)
            repetition->result->got_unknown_command = true;
        control_acknowledge(repetition->control);
    }
    return action;
}

/* The time until the start delay or else the current interval ends. */
static uint64_t time_left(void *context)
{
    const struct repetition *repetition = context;
    uint64_t interval = repetition->options->interval;
    if (!repetition->delay_end && !interval)
        return UINT64_MAX;
    return subtract_saturating(
        repetition->delay_end ?: repetition->began + (repetition->intervals + 1) * interval, clock_now());
}

/* The last interval is left to the reading that follows the loop. */
static enum loop_action service_timer(void *context, const struct run_wakeup *wakeup)
{
    struct repetition *repetition = context;
    if (wakeup->is_last || time_left(repetition))
        return LOOP_CONTINUE;
    if (repetition->delay_end)
        switch_counting(repetition, true);
    else if (++repetition->intervals == repetition->options->most_intervals)
        return LOOP_STOP;
    else
        read_counters(repetition);
    return LOOP_CONTINUE;
}

static bool open_counters(struct repetition *repetition, struct error *error)
{
    struct counting_options *options = repetition->options;
    struct counters *counters = &repetition->counters;
    bool from_exec = repetition->target.is_command && !options->delay;
    if (!counters_open(counters, &options->events, &repetition->target, from_exec, error))
        return false;
    repetition->result->forbidden = counters->first_forbidden;
    bool may_lack_all = options->accepts_no_counter && !*counters->first_forbidden.message;
    if (options->events.count && !counters_any_open(counters) && !may_lack_all) {
        *error = counters->first_refusal;
        return false;
    }
    scopes_open(&repetition->scopes, counters, options->split);
    return true;
}

/* Call this just before the command is started. */
static void begin_counting(struct repetition *repetition)
{
    struct count_check *check = &repetition->result->check;
    int64_t delay = repetition->options->delay;
    count_check_begin_run(check, &repetition->target);
    repetition->is_counting = !delay;
    if (delay) {
        announce_switch(repetition);
    } else {
        if (!repetition->target.is_command)
            counters_enable(&repetition->counters, true);
        count_check_start(check, &repetition->target, false);
    }
    uint64_t now = clock_now();
    scopes_advance_tools(&repetition->scopes, now, false);
    if (delay > 0)
        repetition->delay_end = now + (uint64_t)delay;
    else
        begin_elapsed_time(repetition, now);
}

static void add_usage(struct counts *totals, const struct rusage *usage)
{
    spread_add(&totals->user_time, (double)nanoseconds_of_timeval(usage->ru_utime));
    spread_add(&totals->system_time, (double)nanoseconds_of_timeval(usage->ru_stime));
    totals->peak_memory = MAX(totals->peak_memory, (uint64_t)usage->ru_maxrss << 10);
}

static bool measure(struct repetition *repetition, char *const *command, struct error *error)
{
    struct counting_result *result = repetition->result;
    struct run *run = &repetition->run;
    struct target *target = &repetition->target;
    if (!run_prepare_command(run, command, repetition->options->command_output, error) ||
        !target_resolve(target, &repetition->options->target, run->workload.pid, error) ||
        !open_counters(repetition, error))
        return false;
    run_watch_target(run, target);
    run_add_source(run, (struct run_source){.context = repetition,
                                            .service = service_control,
                                            .descriptor = &repetition->control->commands});
    run_add_source(run, (struct run_source){
                            .context = repetition, .service = service_timer, .longest_sleep = time_left});
    begin_counting(repetition);
    if (!run_start_command(run, error) || !run_loop(run, error))
        return false;
    read_counters(repetition);
    if (repetition->is_counting)
        count_check_stop(&result->check, target);
    uint64_t elapsed = repetition->last_read - repetition->began;
    count_check_end_run(&result->check, &repetition->counters, elapsed, workload_has_exited(&run->workload));
    run_end_command(run);
    count_rows_add(&result->totals, &repetition->counters, &repetition->scopes, SINCE_START, elapsed);
    vector_push(&result->totals.run_times, elapsed);
    if (target->is_command)
        add_usage(&result->totals, &run->workload.usage);
    return true;
}

/*
 * Runs the shell command of --pre or --post, if there is one. If it fails, its status becomes the result's.
 */
static bool run_hook(const char *option, const char *script, int output, struct counting_result *result,
                     struct error *error)
{
    if (!script || signals_interrupted())
        return true;
    CLEANUP(run_close) struct run run = run_open();
    if (!run_prepare_command(&run, (char *[]){"/bin/sh", "-c", (char *)script, NULL}, output, error) ||
        !run_start_command(&run, error))
        return false;
    workload_finish(&run.workload);
    result->status = result->status ?: run.workload.status;
    return !run.workload.status || signals_interrupted() ||
           FAIL(error, "the command of %s failed with status %d", option, run.workload.status);
}

static bool count_once(struct counting_options *options, struct control *control, char *const *command,
                       struct counting_result *result, struct error *error)
{
    if (!run_hook("--pre", options->pre, options->command_output, result, error))
        return false;
    if (signals_interrupted())
        return true;
    if (options->syncs)
        sync();
    struct repetition repetition = {
        .options = options, .result = result, .control = control, .run = run_open(), .target.cgroup = -1};
    bool counted = measure(&repetition, command, error);
    run_close(&repetition.run);
    /* A command that was never started exits with a status that says nothing. */
    if (repetition.run.workload.started_at)
        result->status = result->status ?: repetition.run.workload.status;
    count_check_close_run(&result->check);
    scopes_close(&repetition.scopes);
    counters_close(&repetition.counters);
    target_free(&repetition.target);
    return counted && run_hook("--post", options->post, options->command_output, result, error);
}

/* A warm-up run is measured as any other, since the command may wait for answers on the control channel. */
static bool warm_up(struct counting_options *options, struct control *control, char *const *command,
                    int *status, struct error *error)
{
    struct counting_result discarded = {0};
    bool counted = true;
    for (uint64_t i = 0; counted && !signals_interrupted() && i < options->warm_ups; i++)
        counted = count_once(options, control, command, &discarded, error);
    *status = discarded.status;
    counts_free(&discarded.totals);
    return counted;
}

bool counting_run(struct counting_options *options, char *const *command, struct counting_result *result,
                  struct error *error)
{
    CLEANUP(control_close) struct control control;
    bool counted = control_open(&control, options->control, error) &&
                   warm_up(options, &control, command, &result->status, error);
    for (uint64_t i = 0; counted && !signals_interrupted() && i < MAX(options->repeats, 1); i++)
        counted = count_once(options, &control, command, result, error);
    signals_release();
    if (target_options_cover_all_threads(&options->target))
        count_rows_hide_zeroes(&result->totals);
    return counted &&
           (result->totals.run_times.count || FAIL(error, "interrupted before anything was counted"));
}
