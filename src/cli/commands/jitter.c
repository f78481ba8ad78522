/*
 * perfglass jitter: finds the gaps in which a spinning thread did not run, and their causes. It measures
 * them, or reads them from a file.
 */
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/jitter_input.h"
#include "cli/output_checks.h"
#include "cli/sampling_options.h"
#include "live/jitter/jitter_snapshot.h"
#include "live/jitter/jitter_tracer.h"
#include "view/jitter/jitter_view.h"

#include <signal.h>
#include <unistd.h>

#define DEFAULT_DURATION (10 * SECOND)
#define UNTIL_STOPPED UINT64_MAX
/* In nanoseconds. Below this, an ordinary iteration of the loop could count as a gap. The value is a choice,
 * not a measurement. */
enum { LEAST_THRESHOLD = 50 };
/* SCHED_FIFO goes up to 99, which is left to the kernel's own threads. */
enum { HIGHEST_PRIORITY = 98 };
/* More CPUs than this are announced by their count. */
enum { MOST_LISTED_CPUS = 8 };

/* The limit of --fail-above. */
struct gate {
    const char *text;          /* As the user wrote it, or NULL if there is no limit. */
    struct gap_length longest; /* The longest allowed gap. If it is 0, `percent` applies. */
    double percent;            /* The share of its time that a CPU may lose. */
};

struct jitter_settings {
    struct jitter_options live;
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

static bool text_to_length(const char *text, uint64_t least_ns, struct gap_length *length)
{
    *length = (struct gap_length){0};
    size_t digits = strspn(text, "0123456789");
    if (!text_equal(text + digits + strspn(text + digits, " "), "cycles"))
        return text_to_duration(text, MICROSECOND, &length->ns) && length->ns >= least_ns;
    length->cycles = strtoull(text, NULL, 10);
    return length->cycles && length->cycles < LONGEST_TIME;
}

static bool parse_length(void *member, const char *text, struct error *error)
{
    struct gap_length *length = member;
    return (text_to_length(text, LEAST_THRESHOLD, length) && length->ns < LONGEST_TIME) ||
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

static bool parse_gate(void *member, const char *text, struct error *error)
{
    struct gate *gate = member;
    char *end;
    *gate = (struct gate){.text = text, .percent = strtod(text, &end)};
    return (end > text && text_equal(end, "%") && gate->percent >= 0 && gate->percent <= 100) ||
           text_to_length(text, 1, &gate->longest) ||
           FAIL_USAGE(error, "--fail-above %s: expected a length such as 50us, or a share such as 0.5%%",
                      text);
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
    OPTION(CUSTOM, "duration", 'd', live.plan.duration, "SECONDS",
           "Stop after this long (default: 10); 0 runs until Ctrl-C", parse_duration),
    OPTION(CUSTOM, "threshold", 0, threshold, "TIME",
           "Report gaps longer than this, as in 15us or 30000cycles (default: 1us)", parse_length),
    OPTION(NUMBER, "count", 0, live.plan.most_gaps, "N", "Stop each CPU after this many gaps"),
    OPTION(NUMBER, "priority|realtime", 'r', live.plan.priority, "N",
           "Spin at this real-time priority, sleeping 6% of the time"),
    OPTION(FLAG, "all-tasks", 0, live.all_tasks, NULL,
           "Name every task that runs in a gap, not only the first"),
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
           "Exit with 1 if a gap's length (as in 50us) or a CPU's lost time (as in 1%) is above this",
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

static bool check(const struct jitter_settings *settings, struct error *error)
{
    const struct spin_plan *plan = &settings->live.plan;
    const char *loop_option = option_that_needs_loop(settings);
    const char *live_option = settings->tracer ? "--tracer" : loop_option;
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
    bool is_open_ended = plan->most_gaps || settings->snapshot;
    plan->threshold = plan->threshold ?: MIN(MICROSECOND, settings->gate.longest.ns ?: MICROSECOND);
    if (plan->duration == UNTIL_STOPPED)
        plan->duration = 0;
    else if (!plan->duration && !is_open_ended)
        plan->duration = DEFAULT_DURATION;
    if ((plan->signalled || settings->snapshot) && !plan->trigger)
        plan->trigger = settings->gate.longest.ns ?: plan->threshold;
}

static void announce(const struct jitter_options *live)
{
    AUTO_OUTPUT struct output line = {0};
    if (live->cpus.count > MOST_LISTED_CPUS)
        output_format(&line, "%zu CPUs", live->cpus.count);
    for (size_t i = 0; live->cpus.count <= MOST_LISTED_CPUS && i < live->cpus.count; i++)
        output_format(&line, "%s%d", i ? "," : "CPU ", live->cpus.items[i]);
    if (live->plan.duration)
        output_format(&line, " for %s", DURATION(live->plan.duration));
    console_remark("Measuring %s. Ctrl-C prints the result.", output_string(&line));
}

static bool measure(struct jitter_settings *settings, struct jitter_run *live, struct jitter *jitter,
                    struct error *error)
{
    choose_defaults(settings);
    settings->live.on_start = announce;
    if (!jitter_choose_cpus(&settings->live.cpus, error))
        return false;
    AUTO_CLOSE int idle_request = -1;
    if (settings->live.idle_limit.is_set &&
        (idle_request = idle_limit_hold(settings->live.idle_limit, error)) < 0)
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
    vector_each(cpu, &settings->live.cpus)
        if (!map_get(&jitter->cpus_by_number, (uint64_t)*cpu, 0))
            return FAIL(error, "%s has no data for CPU %d", settings->input.paths.items[0], *cpu);
    if (settings->live.cpus.count)
        jitter_keep_cpus(jitter, &settings->live.cpus);
    return true;
}

/* Whether the run would have shown a violation of the limit, had there been one. */
static bool has_evidence(const struct gate *gate, const struct jitter *jitter, struct error *error)
{
    if (!jitter->cpus.count)
        return FAIL(error, "nothing was measured, so the run cannot be checked against %s", gate->text);
    vector_each(each, &jitter->cpus) {
        const struct jitter_cpu *cpu = *each;
        if (!jitter_cpu_was_measured(cpu))
            return FAIL(error, "nothing was measured on CPU %u, so it cannot be checked against %s", cpu->cpu,
                        gate->text);
        if (!gate->longest.ns && !cpu->totals.watched_ns)
            return FAIL(error,
                        "this source does not say how long it measured, so --fail-above needs a length");
        if (gate->longest.ns && cpu->totals.unlisted && jitter->setup.source == SOURCE_SPIN)
            return FAIL(error, "CPU %u had gaps of unknown length, so it cannot be checked against %s",
                        cpu->cpu, gate->text);
    }
    if (jitter->blind.holes)
        return FAIL(error, "parts of the run were lost or not decoded, so it cannot be checked against %s",
                    gate->text);
    if (jitter->blind.resolution > (gate->longest.ns ?: jitter->setup.threshold))
        return FAIL(error, "the trace's timestamps are up to %s apart, so it cannot be checked against %s",
                    DURATION(jitter->blind.resolution), gate->text);
    return true;
}

static bool passes(const struct gate *gate, const struct jitter *jitter, struct error *error)
{
    if (gate->longest.ns && gate->longest.ns < jitter->setup.threshold)
        return FAIL(error, "this run kept only gaps over %s, so it cannot be checked against %s",
                    DURATION(jitter->setup.threshold), gate->text);
    vector_each(each, &jitter->cpus) {
        const struct jitter_cpu *cpu = *each;
        double lost = percent_of((double)cpu->gap_ns, (double)cpu->totals.watched_ns);
        if (gate->longest.ns && cpu->longest > gate->longest.ns)
            return FAIL(error, "CPU %u had a gap of %s, above %s", cpu->cpu, DURATION(cpu->longest),
                        gate->text);
        if (!gate->longest.ns && cpu->totals.watched_ns && lost > gate->percent)
            return FAIL(error, "CPU %u lost %.3f%% of its time, above %s", cpu->cpu, lost, gate->text);
    }
    return has_evidence(gate, jitter, error);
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
    return settings->gate.text && !passes(&settings->gate, jitter, error) ? EXIT_FAILED : status;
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
    CLEANUP(jitter_run_close) struct jitter_run live = {0};
    settings->live.file = &file;
    if (!convert_lengths(settings, error) || !check(settings, error) ||
        !output_check_page(settings->html, &settings->input, NULL, error) ||
        !output_check_recording(settings->output, &settings->input, error) ||
        (settings->html && !console_open_file(&settings->page, settings->html, error)) ||
        (settings->output && !jitter_file_open(&file, settings->output, error)) ||
        !(settings->input.paths.count ? read_run(settings, &jitter, error)
                                      : measure(settings, &live, &jitter, error)))
        return failure_status(error);
    *error = (struct error){0};
    /* The result is printed even if the file of -o could not be written. */
    CLEANUP(text_list_free) text_list remarks = {0};
    int status = jitter_file_finish(&file, &remarks) ? EXIT_DONE : EXIT_FAILED;
    signals_release();
    console_remark_all(&remarks);
    int reported = report_run(settings, &jitter, &gaps, error);
    if (status)
        *error = file.failure;
    return status ?: reported;
}

static void release(void *argument)
{
    struct jitter_settings *settings = argument;
    event_specs_free(&settings->events);
    free(settings->written_snapshot);
    destination_close(&settings->page.file);
    output_free(&settings->page.sink.out);
}

const struct command jitter_command = {
    .name = "jitter",
    .synopsis = "[-C LIST] [--duration SECONDS] [OPTIONS] | -i FILE [OPTIONS]",
    .summary = "List each gap in which a spinning thread did not run, with its cause",
    .options = options,
    .settings_size = sizeof(SETTINGS),
    .operands = NO_OPERANDS,
    .run = run,
    .release = release};
