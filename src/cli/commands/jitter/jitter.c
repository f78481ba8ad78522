/*
 * perfglass jitter: finds the gaps in which a spinning thread, or one of the user's own threads, was kept
 * from running, and their causes. It measures them, or reads them from a file.
 */
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/conventions.h"
#include "cli/inputs/jitter_input.h"
#include "cli/jitter_gate.h"
#include "cli/output_checks.h"
#include "cli/sampling_options.h"
#include "live/jitter/jitter_snapshot.h"
#include "live/jitter/jitter_tracer.h"
#include "view/jitter/jitter_view.h"

#include <signal.h>
#include <unistd.h>

#define DEFAULT_DURATION (10 * SECOND)
#define UNTIL_STOPPED UINT64_MAX
/*
 * In nanoseconds. Below this, an ordinary iteration of the loop could count as a gap. The value was chosen by
 * judgement, not measured.
 */
enum { LEAST_THRESHOLD = 50 };
/* SCHED_FIFO goes up to 99, which is left to the kernel's own threads. */
enum { HIGHEST_PRIORITY = 98 };
/* More CPUs than this are announced by their count. */
enum { MOST_LISTED_CPUS = 8 };

struct jitter_settings {
    struct jitter_options live;
    struct sampling_options sampling; /* For the user's threads. */
    char **command;                   /* It is NULL if there is none. */
    int command_status;
    struct input_settings input;
    enum jitter_source tracer;
    struct gate gate;
    struct gap_length threshold, trigger; /* convert_lengths copies these to the plan. */
    const char *output, *snapshot, *html;
    char *written_snapshot; /* The path that the snapshot was written to. `snapshot` then points to it. */
    struct console page;
    event_specs events;
    bool gaps, json;
};

static bool parse_length(void *member, const char *text, struct error *error)
{
    struct gap_length *length = member;
    return (text_to_gap_length(text, LEAST_THRESHOLD, length) && length->ns < LONGEST_TIME) ||
           FAIL_USAGE(error,
                      "\"%s\": expected a length such as 500ns, 15us, 2ms or 30000cycles, of at least %d ns",
                      text, LEAST_THRESHOLD);
}

static bool parse_dma_latency(void *member, const char *text, struct error *error)
{
    struct idle_limit *limit = member;
    uint64_t microseconds;
    if (!text_to_number(text, &microseconds) || microseconds > INT32_MAX)
        return FAIL_USAGE(error, "--dma-latency %s: expected a number of microseconds, such as 0", text);
    *limit = (struct idle_limit){.is_set = true, .microseconds = (int32_t)microseconds};
    return true;
}

static bool parse_duration(void *member, const char *text, struct error *error)
{
    uint64_t *duration = member;
    if (!text_to_duration(text, SECOND, duration))
        return FAIL_USAGE(error, "--duration %s: expected seconds, or a time such as 10m or 3d", text);
    *duration = *duration ?: UNTIL_STOPPED;
    return true;
}

static bool parse_tracer(void *member, const char *text, struct error *error)
{
    int source = TEXT_INDEX(text, jitter_source_names);
    *(enum jitter_source *)member = source;
    return (source >= SOURCE_HWLAT && source <= SOURCE_TIMERLAT) ||
           FAIL_USAGE(error, "--tracer %s: the tracers are hwlat, osnoise and timerlat", text);
}

static bool parse_process(void *member, const char *text, struct error *error)
{
    uint64_t pid;
    if (!text_to_number(text, &pid) || !pid || pid > INT32_MAX)
        return FAIL_USAGE(error, "--signal %s: expected a process id", text);
    *(int *)member = (int)pid;
    return kill((int)pid, 0) == 0 || FAIL(error, "cannot signal process %s: %m", text);
}

static bool parse_snapshot(void *member, const char *text, struct error *error)
{
    *(const char **)member = text ?: "jitter-snapshot.data";
    return !text || (*text && !text_equal(text, "-")) || FAIL_USAGE(error, "--snapshot needs a file");
}

#define SETTINGS struct jitter_settings
static const struct option_spec options[] = {
    OPTION(NUMBERS, "cpu", 'C', live.cpus, "LIST", "Measure these CPUs (default: all but the first)"),
    OPTION(NUMBERS, "pid", 'p', sampling.target.pids, "LIST",
           "Measure the threads of these processes instead of CPUs"),
    OPTION(NUMBERS, "tid", 't', sampling.target.tids, "LIST", "Measure these threads instead of CPUs"),
    OPTION(CUSTOM, "duration", 'd', live.plan.duration, "SECONDS",
           "Stop after this long (default: 10, or until the command exits); 0 runs until Ctrl-C",
           parse_duration),
    OPTION(CUSTOM, "threshold", 0, threshold, "TIME",
           "Report gaps longer than this, as in 15us or 30000cycles (default: 1us on CPUs, 0 in threads)",
           parse_length),
    OPTION(NUMBER, "count", 0, live.plan.most_gaps, "N",
           "Stop each CPU, or the measuring of threads, after this many gaps"),
    OPTION(NUMBER, "priority|realtime", 'r', live.plan.priority, "N",
           "Spin at this real-time priority, sleeping 6% of the time"),
    OPTION(FLAG, "all-tasks", 0, live.all_tasks, NULL,
           "Name every task that runs in a gap, not only the first; in threads, also count waits after "
           "wake-ups"),
    OPTION(CUSTOM, "tracer", 0, tracer, "NAME", "Let the kernel measure: hwlat, osnoise or timerlat",
           parse_tracer),
    OPTION(CUSTOM, "dma-latency", 0, live.idle_limit, "US",
           "Keep all CPUs out of idle states that take longer than this to leave", parse_dma_latency),
    OPTION(CUSTOM, "signal", 0, live.plan.signalled, "PID",
           "Send SIGUSR2 to this process at the first gap over --trigger", parse_process),
    OPTION(CUSTOM, "snapshot", 0, snapshot, "[=FILE]",
           "Run a flight recorder until the first gap over --trigger, and show its events", parse_snapshot),
    OPTION(CUSTOM, "trigger|limit", 0, trigger, "TIME",
           "The gap length for --signal and --snapshot (default: --fail-above, or --threshold)",
           parse_length),
    OPTION(CUSTOM, "event", 'e', events, "EVENTS",
           "What --snapshot records (default: interrupts and switches)", parse_events_option),
    OPTION(TEXT, "output", 'o', output, "FILE", "Save the run, with every gap"),
    OPTIONS_OF(input, input_options),
    OPTION(FLAG, "gaps", 0, gaps, NULL, "List each gap"),
    OPTION(CUSTOM, "fail-above", 0, gate, "LIMIT",
           "Exit with 1 if a gap's length (as in 50us) or the share of lost time (as in 1%) is above this",
           parse_gate),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION(TEXT, "html", 0, html, "FILE", "Also write an HTML page that plots the gaps by time and cause"),
    {0},
};

/* Returns the first given option that needs our own spinning loop, and not a kernel tracer; or NULL. */
static const char *option_that_needs_loop(const struct jitter_settings *settings)
{
    const struct spin_plan *plan = &settings->live.plan;
    if (plan->most_gaps)
        return "--count";
    if (plan->priority)
        return "--priority";
    if (settings->live.all_tasks)
        return "--all-tasks";
    if (plan->signalled)
        return "--signal";
    return settings->snapshot ? "--snapshot" : NULL;
}

static bool measures_threads(const struct jitter_settings *settings)
{
    return settings->command || target_options_name_anything(&settings->sampling.target);
}

static bool check_threads(const struct jitter_settings *settings, struct error *error)
{
    const char *subject = settings->command ? "a command" : "-p or -t";
    if (settings->input.paths.count)
        return FAIL_USAGE(error, "-i reads a file, and cannot be combined with %s", subject);
    if (settings->tracer)
        return FAIL_USAGE(error, "--tracer measures CPUs, and cannot be combined with %s", subject);
    if (settings->live.cpus.count)
        return FAIL_USAGE(error, "-C measures CPUs, and cannot be combined with %s: pin threads with taskset",
                          subject);
    return !settings->live.plan.priority ||
           FAIL_USAGE(error,
                      "--priority is for perfglass's own spinning threads: set that of others with chrt");
}

static bool check(const struct jitter_settings *settings, struct error *error)
{
    const struct spin_plan *plan = &settings->live.plan;
    const char *loop_option = option_that_needs_loop(settings);
    const char *live_option = settings->tracer ? "--tracer" : loop_option;
    if (measures_threads(settings) && !check_threads(settings, error))
        return false;
    if (plan->duration)
        live_option = "--duration";
    if (settings->live.idle_limit.is_set)
        live_option = "--dma-latency";
    if (settings->input.paths.count && live_option)
        return FAIL_USAGE(error, "%s is for measuring, and cannot be combined with -i", live_option);
    if (settings->tracer && loop_option)
        return FAIL_USAGE(error, "%s cannot be combined with --tracer", loop_option);
    if (settings->tracer && settings->tracer != SOURCE_TIMERLAT && plan->threshold % MICROSECOND)
        return FAIL_USAGE(error, "this tracer's --threshold is in whole microseconds");
    if ((plan->trigger || settings->trigger.cycles) && !plan->signalled && !settings->snapshot)
        return FAIL_USAGE(error, "--trigger needs --signal or --snapshot");
    if (settings->events.count && !settings->snapshot)
        return FAIL_USAGE(error, "-e needs --snapshot");
    if (settings->gate.longest.ns && settings->gate.longest.ns < plan->threshold)
        return FAIL_USAGE(error,
                          "--fail-above is below --threshold, so gaps that should fail would not be seen");
    if (settings->output &&
        (text_equal(settings->output, "-") || outputs_collide(settings->output, settings->snapshot)))
        return FAIL_USAGE(error, "-o needs a file of its own");
    if (settings->html &&
        (text_equal(settings->html, "-") || outputs_collide(settings->html, settings->output) ||
         outputs_collide(settings->html, settings->snapshot)))
        return FAIL_USAGE(error, "--html needs a file of its own");
    return plan->priority <= HIGHEST_PRIORITY ||
           FAIL_USAGE(error, "--priority is at most %d: the kernel's own threads need 99", HIGHEST_PRIORITY);
}

static bool has_cycles(const struct jitter_settings *settings)
{
    return settings->threshold.cycles || settings->trigger.cycles || settings->gate.longest.cycles;
}

/* Turns the options' lengths into nanoseconds. A file's own TSC rate is applied once the file is read. */
static bool convert_lengths(struct jitter_settings *settings, struct error *error)
{
    struct spin_plan *plan = &settings->live.plan;
    plan->threshold = settings->threshold.ns;
    plan->trigger = settings->trigger.ns;
    if (!has_cycles(settings) || settings->input.paths.count)
        return true;
    spin_plan_calibrate(plan);
    if (!text_equal(plan->counter_name, "rdtsc"))
        return FAIL(error,
                    "this machine has no steady TSC to count cycles with, so give the length as a time");
    plan->threshold = gap_length_ns(settings->threshold, plan->ns_per_tick);
    plan->trigger = gap_length_ns(settings->trigger, plan->ns_per_tick);
    settings->gate.longest.ns = gap_length_ns(settings->gate.longest, plan->ns_per_tick);
    /* These tracers take whole microseconds. Rounding down misses no gap. */
    bool needs_microseconds = settings->tracer == SOURCE_HWLAT || settings->tracer == SOURCE_OSNOISE;
    if (needs_microseconds && settings->threshold.cycles && plan->threshold > MICROSECOND)
        plan->threshold -= plan->threshold % MICROSECOND;
    return !plan->threshold || plan->threshold >= LEAST_THRESHOLD ||
           FAIL_USAGE(error, "--threshold is %s here, and must be at least %d ns", DURATION(plan->threshold),
                      LEAST_THRESHOLD);
}

static void choose_defaults(struct jitter_settings *settings)
{
    struct spin_plan *plan = &settings->live.plan;
    bool is_open_ended = plan->most_gaps || settings->snapshot || settings->command;
    /* A spinner needs a threshold to tell gaps from iterations. Each gap in a thread has a known cause. */
    if (!measures_threads(settings))
        plan->threshold = plan->threshold ?: MIN(MICROSECOND, settings->gate.longest.ns ?: MICROSECOND);
    if (plan->duration == UNTIL_STOPPED)
        plan->duration = 0;
    else if (!plan->duration && !is_open_ended)
        plan->duration = DEFAULT_DURATION;
    if ((plan->signalled || settings->snapshot) && !plan->trigger)
        plan->trigger = settings->gate.longest.ns ?: (plan->threshold ?: MICROSECOND);
}

static void announce(const struct jitter_options *live)
{
    AUTO_OUTPUT struct output line = {0};
    if (!live->cpus.count)
        output_text(&line, "the threads");
    if (live->cpus.count > MOST_LISTED_CPUS)
        output_format(&line, "%zu CPUs", live->cpus.count);
    for (size_t i = 0; live->cpus.count <= MOST_LISTED_CPUS && i < live->cpus.count; i++)
        output_format(&line, "%s%d", i ? "," : "CPU ", live->cpus.items[i]);
    if (live->plan.duration)
        output_format(&line, " for %s", DURATION(live->plan.duration));
    console_remark("Measuring %s. Ctrl-C prints the result.", output_string(&line));
}

/* The two kinds of live run. They are closed only after the result is printed, because that is slow. */
struct live_runs {
    struct jitter_run spinners;
    struct target_run target;
};

static void live_runs_close(struct live_runs *runs)
{
    jitter_run_close(&runs->spinners);
    target_run_close(&runs->target);
}

static bool measure_cpus(struct jitter_settings *settings, struct jitter_run *live, struct jitter *jitter,
                         struct error *error)
{
    if (!jitter_choose_cpus(&settings->live.cpus, error))
        return false;
    if (settings->tracer)
        return jitter_run_tracer(settings->tracer, &settings->live, jitter, error);
    if (!jitter_run_open(live, &settings->live, jitter, error))
        return false;
    if (!settings->snapshot) {
        jitter_run_to_end(live);
        return true;
    }
    settings->snapshot = settings->written_snapshot =
        jitter_run_with_snapshot(live, &settings->events, settings->snapshot, error);
    return settings->snapshot;
}

static bool measure_threads(struct jitter_settings *settings, struct target_run *live, struct jitter *jitter,
                            struct error *error)
{
    settings->sampling.no_node_flags = !conventions()->adds_flags_for_node;
    settings->sampling.spare_locked_size = settings->snapshot || settings->live.all_tasks ? SIZE_MAX : 0;
    bool measured = target_run_open(live, &settings->live, &settings->sampling, settings->command,
                                    settings->json ? STDERR_FILENO : -1, jitter, error);
    if (measured && settings->snapshot) {
        settings->snapshot = settings->written_snapshot =
            target_run_with_snapshot(live, &settings->events, settings->snapshot, error);
        measured = settings->snapshot;
    } else if (measured) {
        target_run_to_end(live);
    }
    settings->command_status = target_run_end_command(live);
    return measured && !live->has_failed;
}

static bool measure(struct jitter_settings *settings, struct live_runs *runs, struct jitter *jitter,
                    struct error *error)
{
    choose_defaults(settings);
    settings->live.on_start = settings->command ? NULL : announce;
    AUTO_CLOSE int idle_request = -1;
    if (settings->live.idle_limit.is_set &&
        (idle_request = idle_limit_hold(settings->live.idle_limit, error)) < 0)
        return false;
    return measures_threads(settings) ? measure_threads(settings, &runs->target, jitter, error)
                                      : measure_cpus(settings, &runs->spinners, jitter, error);
}

static bool read_run(struct jitter_settings *settings, struct jitter *jitter, struct error *error)
{
    if (!jitter_read_input(&settings->input, settings->threshold, jitter, error))
        return false;
    if ((settings->threshold.ns || settings->threshold.cycles) && jitter->setup.source != SOURCE_TRACE)
        return FAIL_USAGE(error,
                          "--threshold is for measuring and for traces, and cannot be combined with -i here");
    if (has_cycles(settings) && jitter->setup.ns_per_cycle <= 0)
        return FAIL(error, "%s does not say how long a cycle was, so give the length as a time",
                    settings->input.paths.items[0]);
    settings->gate.longest.ns = gap_length_ns(settings->gate.longest, jitter->setup.ns_per_cycle);
    if (jitter->total && settings->live.cpus.count)
        return FAIL_USAGE(error, "%s is a run of threads, so -C does not apply",
                          settings->input.paths.items[0]);
    vector_each(cpu, &settings->live.cpus)
        if (!map_get(&jitter->cpus_by_number, (uint64_t)*cpu, 0))
            return FAIL(error, "%s has no data for CPU %d", settings->input.paths.items[0], *cpu);
    if (settings->live.cpus.count)
        jitter_keep_cpus(jitter, &settings->live.cpus);
    return true;
}

static int print(const struct jitter_settings *settings, const struct jitter_report *report,
                 struct error *error)
{
    struct console console;
    console_open(&console, settings->input.paths.count ? WITH_PAGER : NO_PAGER);
    struct json json = {.sink = &console.sink};
    if (settings->json) {
        json_open_object(&json, NULL);
        jitter_to_json(report, &json);
        json_close_object(&json);
        json_end_line(&json);
    } else {
        jitter_print(report, &console.sink);
    }
    return console_close(&console, status_of_health(&report->jitter->health), error);
}

static int report_run(struct jitter_settings *settings, const struct jitter *jitter, struct gap_list *gaps,
                      struct error *error)
{
    struct jitter_report report = {
        .jitter = jitter, .gaps = settings->gaps ? gaps : NULL, .snapshot_path = settings->snapshot};
    if (!gap_list_finish(gaps, jitter, error) ||
        (settings->snapshot && jitter->caught.ns &&
         !jitter_read_snapshot(&settings->input, settings->snapshot, &jitter->caught, &report.snapshot_lines,
                               error)))
        return EXIT_FAILED;
    if (settings->html)
        jitter_write_page(jitter, gaps, &settings->page.sink);
    int status = print(settings, &report, error);
    if (settings->html)
        status = console_close(&settings->page, status, error);
    text_list_free(&report.snapshot_lines);
    if (settings->live.plan.trigger && !jitter->caught.ns)
        console_remark("No gap was over %s, so none was caught.", DURATION(settings->live.plan.trigger));
    return settings->gate.text && !gate_passes(&settings->gate, jitter, error) ? EXIT_FAILED : status;
}

static int run(void *argument, char **operands, struct error *error)
{
    struct jitter_settings *settings = argument;
    CLEANUP(jitter_file_close) struct jitter_file file = {0};
    CLEANUP(gap_list_free) struct gap_list gaps = {0};
    CLEANUP(jitter_free)
    struct jitter jitter = {.on_gap = settings->gaps || settings->html ? gap_list_add : NULL,
                            .context = &gaps,
                            .journal = settings->output ? &file.journal : NULL};
    CLEANUP(live_runs_close) struct live_runs live = {0};
    settings->command = *operands ? operands : NULL;
    settings->live.file = &file;
    if (!convert_lengths(settings, error) || !check(settings, error) ||
        !output_check_page(settings->html, &settings->input, NULL, error) ||
        !output_check_recording(settings->output, &settings->input, error) ||
        (settings->html && !console_open_file(&settings->page, settings->html, error)) ||
        (settings->output && !jitter_file_open(&file, settings->output, error)) ||
        !(settings->input.paths.count ? read_run(settings, &jitter, error)
                                      : measure(settings, &live, &jitter, error)))
        return status_of_failed_run(settings->command_status, error);
    *error = (struct error){0};
    /* The result is printed even if the file of -o could not be written. */
    CLEANUP(text_list_free) text_list remarks = {0};
    int status = jitter_file_finish(&file, &remarks) ? EXIT_DONE : EXIT_FAILED;
    signals_release();
    console_remark_all(&remarks);
    int reported = report_run(settings, &jitter, &gaps, error);
    if (status)
        *error = file.failure;
    return status ?: (reported ?: settings->command_status);
}

static void release(void *argument)
{
    struct jitter_settings *settings = argument;
    event_specs_free(&settings->events);
    event_specs_free(&settings->sampling.events);
    free(settings->written_snapshot);
    destination_close(&settings->page.file);
    output_free(&settings->page.sink.out);
}

const struct command jitter_command = {
    .name = "jitter",
    .synopsis = "[OPTIONS] [-C LIST | -p PID | -t TID | -i FILE | -- COMMAND...]",
    .summary = "List each gap in which a CPU was taken from a thread, with its cause",
    .options = options,
    .settings_size = sizeof(SETTINGS),
    .operands = COMMAND_OPERANDS,
    .run = run,
    .release = release};
