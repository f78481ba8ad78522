/* perfglass stat: counts events for a command, for running processes or for the system. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/conventions.h"
#include "cli/output_checks.h"
#include "cli/sampling_options.h"
#include "live/count/count_events.h"
#include "live/count/counting.h"
#include "view/counts/counts_view.h"

#include <fcntl.h>
#include <unistd.h>

struct stat_settings {
    struct counting_options counting;
    struct event_choice choice;
    struct counts_printer printer;
    bool splits[SPLIT_BY_SOCKET + 1]; /* Which of -A and the --per options were given. */
    const char *output;
    uint64_t log_descriptor; /* It is 0 if --log-fd was not given. */
    enum choice big_numbers;
    bool json, topdown, appends, only_user, only_kernel;
    struct console console;
};

static bool parse_milliseconds(const char *option, void *member, const char *text, struct error *error)
{
    return (text_to_duration(text, MILLISECOND, member) && *(uint64_t *)member >= MILLISECOND) ||
           FAIL_USAGE(error, "%s %s: expected milliseconds, at least 1", option, text);
}

static bool parse_interval(void *member, const char *text, struct error *error)
{
    return parse_milliseconds("-I", member, text, error);
}

static bool parse_timeout(void *member, const char *text, struct error *error)
{
    return parse_milliseconds("--timeout", member, text, error);
}

static bool parse_warm_ups(void *member, const char *text, struct error *error)
{
    return text_to_number(text, member) || FAIL_USAGE(error, "--warmup %s: expected a number of runs", text);
}

static bool parse_detail(void *member, const char *text, struct error *error)
{
    ++*(unsigned *)member;
    return true;
}

static bool parse_topdown_level(void *member, const char *text, struct error *error)
{
    uint64_t level;
    if (!text_to_number(text, &level) || level > 2)
        return FAIL_USAGE(error, "--td-level %s: expected 1, 2, or 0 for the deepest that this CPU has",
                          text);
    *(unsigned *)member = level ? (unsigned)level : TOPDOWN_DEEPEST_LEVEL;
    return true;
}

#define SETTINGS struct stat_settings
static const struct option_spec options[] = {
    OPTION(CUSTOM, "event", 'e', counting.events, "EVENTS", "Count these events instead of the default ones",
           parse_events_option),
    OPTION(CUSTOM, "detailed", 'd', choice.detail, NULL,
           "Also count cache misses; -dd adds the TLBs, and -ddd prefetches", parse_detail),
    OPTION(FLAG, "topdown", 0, topdown, NULL, "Show where the slots of an Intel CPU's pipeline go"),
    OPTION(CUSTOM, "td-level", 0, choice.topdown_level, "N", "The depth of --topdown: 1 (default) or 2",
           parse_topdown_level),
    OPTION(FLAG, "null", 'n', choice.none, NULL, "Count no default events, and only measure the time"),
    OPTION(FLAG, "all-user", 0, only_user, NULL, "Count every event in user space only"),
    OPTION(FLAG, "all-kernel", 0, only_kernel, NULL, "Count every event in the kernel only"),
    OPTIONS_OF(counting.target, target_option_specs),
    OPTION(FLAG, "no-inherit", 'i', counting.target.no_inherit, NULL,
           "Do not count new children and threads"),
    OPTION(FLAG, "per-thread", 0, splits[SPLIT_BY_THREAD], NULL, "With -p, -t, -u or -a, show each thread"),
    OPTION(FLAG, "no-aggr", 'A', splits[SPLIT_BY_CPU], NULL, "With -a or -C, show each CPU"),
    OPTION(FLAG, "per-core", 0, splits[SPLIT_BY_CORE], NULL, "With -a or -C, show each core"),
    OPTION(FLAG, "per-die", 0, splits[SPLIT_BY_DIE], NULL, "With -a or -C, show each die"),
    OPTION(FLAG, "per-socket", 0, splits[SPLIT_BY_SOCKET], NULL, "With -a or -C, show each socket"),
    OPTION(NUMBER, "repeat", 'r', counting.repeats, "N", "Run the command N times, and show mean and spread"),
    OPTION(CUSTOM, "warmup", 0, counting.warm_ups, "N",
           "Run the command N times first, and discard the counts", parse_warm_ups),
    OPTION(FLAG, "table", 0, printer.has_run_table, NULL, "With -r, list the elapsed time of each run"),
    OPTION(TEXT, "pre", 0, counting.pre, "COMMAND", "Run this shell command before each run"),
    OPTION(TEXT, "post", 0, counting.post, "COMMAND", "Run this shell command after each run"),
    OPTION(FLAG, "sync", 'S', counting.syncs, NULL, "Write dirty pages to disk before each run"),
    OPTION(CUSTOM, "delay", 'D', counting.delay, "MS",
           "Start counting after this delay; -1 waits for enable on --control", parse_delay),
    OPTION(TEXT, "control", 0, counting.control, "CHANNEL",
           "Take commands from fifo:CTL[,ACK] or fd:CTL[,ACK]: enable, disable, stop, ping"),
    OPTION(CUSTOM, "timeout", 0, counting.timeout, "MS",
           "Stop after this time, and end the command with SIGTERM", parse_timeout),
    OPTION(CUSTOM, "interval-print", 'I', counting.interval, "MS", "Print the counts of each interval",
           parse_interval),
    OPTION(NUMBER, "interval-count", 0, counting.most_intervals, "N", "Stop after N intervals"),
    OPTION(TEXT, "field-separator", 'x', printer.separator, "TEXT",
           "Print separated values, in perf's columns"),
    OPTION(FLAG, "json|json-output", 'j', json, NULL, "Print one JSON object"),
    OPTION(CHOICE, "big-num", 'B', big_numbers, NULL, "Separate the thousands in text (default: yes)"),
    OPTION(TEXT, "output", 'o', output, "FILE", "Write the result here instead of to standard output"),
    OPTION(FLAG, "append", 0, appends, NULL, "Add to the file of -o instead of replacing it"),
    OPTION(NUMBER, "log-fd", 0, log_descriptor, "N", "Write the result to this file descriptor"),
    OPTION_ALWAYS("verbose", 'v', "As in perf; perfglass always says why anything failed"),
    OPTION_ALWAYS("scale", 0, "As in perf; multiplexed counts are always scaled"),
    OPTION_ALWAYS("hybrid-merge", 0, "As in perf; the counts of a hybrid CPU's cores are always added up"),
    {0},
};

static bool choose_split(struct stat_settings *settings, struct error *error)
{
    struct counting_options *counting = &settings->counting;
    struct target_options *target = &counting->target;
    for (enum count_split split = SPLIT_BY_THREAD; split <= SPLIT_BY_SOCKET; split++) {
        if (settings->splits[split] && counting->split)
            return FAIL_USAGE(error,
                              "give only one of -A, --per-thread, --per-core, --per-die and --per-socket");
        if (settings->splits[split])
            counting->split = split;
    }
    target->by_thread = counting->split == SPLIT_BY_THREAD;
    bool system_wide = target_options_are_system_wide(target);
    if (target->by_thread && (system_wide || !target_options_name_anything(target)))
        return FAIL_USAGE(
            error, "--per-thread shows the threads that exist at the start, so it needs -p, -t, -u or -a");
    if (counting->split >= SPLIT_BY_CPU && !system_wide)
        return FAIL_USAGE(error,
                          "-A, --per-core, --per-die and --per-socket measure whole CPUs, so they need -a "
                          "or -C, without -p, -t or -u");
    return true;
}

static bool choose_events(struct stat_settings *settings, struct error *error)
{
    struct counting_options *counting = &settings->counting;
    struct event_choice *choice = &settings->choice;
    if (choice->topdown_level && !settings->topdown)
        return FAIL_USAGE(error, "--td-level needs --topdown");
    choice->topdown_level = choice->topdown_level ?: settings->topdown;
    choice->system_wide = target_options_are_system_wide(&counting->target);
    choice->has_whole_cores =
        choice->system_wide && !counting->target.cgroup && counting->split != SPLIT_BY_CPU;
    return count_events_add(&counting->events, choice, error) &&
           event_specs_restrict(&counting->events, settings->only_user, settings->only_kernel, error);
}

static bool check(const struct stat_settings *settings, char **command, struct error *error)
{
    const struct counting_options *counting = &settings->counting;
    const char *separator = settings->printer.separator;
    if (!target_is_given(&counting->target, command, "count", error))
        return false;
    if ((counting->repeats || counting->warm_ups) && (!*command || counting->interval))
        return FAIL_USAGE(error, "%s repeats a command, and cannot be combined with -I",
                          counting->repeats ? "-r" : "--warmup");
    if (settings->printer.has_run_table && counting->repeats < 2)
        return FAIL_USAGE(error, "--table needs -r with at least 2 runs");
    if (separator && (settings->json || !*separator))
        return FAIL_USAGE(error, "-x needs a separator, and cannot be combined with --json");
    if (counting->most_intervals && !counting->interval)
        return FAIL_USAGE(error, "--interval-count needs -I");
    if (settings->output && settings->log_descriptor)
        return FAIL_USAGE(error, "-o and --log-fd both say where the result goes: give one of them");
    return true;
}

static bool open_log_descriptor(struct stat_settings *settings, struct error *error)
{
    uint64_t number = settings->log_descriptor;
    int flags = number <= INT32_MAX ? fcntl((int)number, F_GETFL) : -1;
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return FAIL(error, "--log-fd %llu: that descriptor is not open for writing",
                    (unsigned long long)number);
    console_open_descriptor(&settings->console, (int)number);
    return true;
}

static bool open_output(struct stat_settings *settings, struct error *error)
{
    struct console *console = &settings->console;
    const char *path = settings->output;
    bool names_file = path && !text_equal(path, "-");
    if (settings->log_descriptor)
        return open_log_descriptor(settings, error);
    if (!names_file && conventions()->stat_uses_stderr) {
        console_open_descriptor(console, STDERR_FILENO);
        return true;
    }
    if (!output_check_text_ending("-o", path, error) ||
        !(settings->appends
              ? console_append_to_file(console, path, error)
              : output_check(path, NULL, NULL, error) && console_open_file(console, path, error)))
        return false;
    if (names_file && conventions()->stat_has_perf_layout && !settings->json)
        output_format(&console->sink.out, "# started on %s\n", ctime_r(&(time_t){time(NULL)}, (char[26]){0}));
    return true;
}

static void output_numbers(struct output *out, const char *prefix, const int_vector *numbers)
{
    vector_each(number, numbers)
        output_format(out, "%s%d", number == numbers->items ? prefix : ",", *number);
}

/* What is measured, in the words of perf's heading. */
static char *describe_subject(const struct target_options *target, char **command)
{
    AUTO_OUTPUT struct output text = {0};
    if (target->pids.count) {
        output_numbers(&text, "process id '", &target->pids);
    } else if (target->tids.count) {
        output_numbers(&text, "thread id '", &target->tids);
    } else if (target->user) {
        output_format(&text, "user '%s", target->user);
    } else if (target->cpus.count && !target->all_cpus) {
        output_numbers(&text, "'CPU(s) ", &target->cpus);
    } else if (target_options_name_anything(target)) {
        output_text(&text, "'system wide");
    } else {
        for (char **word = command; *word; word++)
            output_format(&text, "%c%s", word == command ? '\'' : ' ', *word);
    }
    return text_format("%s'", output_string(&text));
}

static void print_interval(void *context, const struct counts *interval)
{
    struct stat_settings *settings = context;
    counts_print_interval(&settings->printer, interval);
    /* Half of a JSON object would be of no use, so ours is written at the end. */
    if (settings->json && !settings->printer.has_perf_layout)
        return;
    sink_flush(&settings->console.sink);
    destination_publish(&settings->console.file, &(struct error){0});
}

/* Scripts wait for these words of perf's. */
static void announce_switch(void *context, bool is_on)
{
    console_remark("Events %s", is_on ? "enabled" : "disabled");
}

static void connect_printer(struct stat_settings *settings, const char *subject)
{
    struct counts_printer *printer = &settings->printer;
    struct counting_options *counting = &settings->counting;
    printer->sink = &settings->console.sink;
    if (printer->separator || settings->json)
        printer->form = settings->json ? COUNTS_AS_JSON : COUNTS_AS_SEPARATED_VALUES;
    if (printer->separator && text_equal(printer->separator, "\\t"))
        printer->separator = "\t";
    printer->groups_digits = settings->big_numbers != CHOICE_NO;
    printer->warm_ups = counting->warm_ups;
    printer->has_perf_layout = conventions()->stat_has_perf_layout;
    printer->subject = subject;
    printer->cgroup = counting->target.cgroup;
    /* A program is going to parse our standard output, so the command must not write there. */
    bool owns_stdout = printer->form != COUNTS_AS_TEXT && !conventions()->stat_uses_stderr &&
                       !settings->log_descriptor && destination_is_stdout(settings->output ?: "-");
    counting->command_output = owns_stdout ? STDERR_FILENO : -1;
    counting->accepts_no_counter = conventions()->stat_runs_without_counters;
    counting->context = settings;
    counting->on_interval = print_interval;
    counting->on_switch = printer->has_perf_layout ? announce_switch : NULL;
}

static struct health assess(const struct stat_settings *settings, const struct counting_result *result)
{
    struct health health = count_check_health(&result->check);
    if (result->totals.run_times.count && result->totals.counted_time.mean == 0)
        health_add_note(&health, "Nothing was counted, because %s.",
                        settings->counting.delay > 0
                            ? "the measurement ended before --delay did"
                            : "-D -1 waits for \"enable\" on --control, and none came");
    if (result->got_unknown_command)
        health_add_remark(
            &health, "--control: a command was ignored. Those of stat are enable, disable, stop and ping.");
    return health;
}

static int run(void *argument, char **command, struct error *error)
{
    struct stat_settings *settings = argument;
    struct counts_printer *printer = &settings->printer;
    if (!check(settings, command, error) || !choose_split(settings, error) ||
        !choose_events(settings, error) || !open_output(settings, error))
        return failure_status(error);
    AUTO_FREE char *subject = describe_subject(&settings->counting.target, command);
    connect_printer(settings, subject);
    struct counting_result result = {0};
    struct error failure = {0};
    bool counted = counting_run(&settings->counting, *command ? command : NULL, &result, &failure);
    bool has_result = result.totals.run_times.count;
    CLEANUP(health_free) struct health health = assess(settings, &result);
    /* Where standard error is being parsed, it gets only what makes the counts wrong. */
    bool shares_stderr = printer->sink->descriptor == STDERR_FILENO && printer->form != COUNTS_AS_TEXT;
    if (has_result) {
        counts_print_totals(printer, &result.totals, &health);
        for (size_t i = 0; shares_stderr && i < health.notes.count; i++)
            counts_print_note(printer, health.notes.items[i]);
    } else {
        printer->sink->out.size = 0;
        *error = failure;
    }
    counts_free(&result.totals);
    int status = console_close(&settings->console,
                               counted || result.status ? result.status : failure_status(&failure), error);
    if (!*error->message)
        *error = failure;
    if (!has_result || shares_stderr)
        return status;
    if (*result.forbidden.message)
        console_remark("Some counters are missing: %s. %s", result.forbidden.message,
                       result.forbidden.remedy);
    console_remark_all(&health.notes);
    console_remark_all(&health.remarks);
    return status;
}

static void release(void *settings)
{
    event_specs_free(&((struct stat_settings *)settings)->counting.events);
}

const struct command stat_command = {.name = "stat",
                                     .synopsis = "[OPTIONS] [--] [COMMAND...]",
                                     .summary = "Count events, such as cycles and page faults",
                                     .options = options,
                                     .settings_size = sizeof(SETTINGS),
                                     .operands = COMMAND_OPERANDS,
                                     .run = run,
                                     .release = release};
