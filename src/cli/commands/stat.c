/* perfglass stat: counts events for a command, for running processes or for the system. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/output_checks.h"
#include "cli/sampling_options.h"
#include "live/count/counting.h"
#include "view/output/health_view.h"
#include "view/profile/counts_view.h"

#include <unistd.h>

struct stat_settings {
    struct counting_options counting;
    const char *separator, *output;
    bool json;
    struct console console;
    struct json writer;
};

static bool parse_interval(void *member, const char *text, struct error *error)
{
    return (text_to_duration(text, MILLISECOND, member) && *(uint64_t *)member >= MILLISECOND) ||
           FAIL_USAGE(error, "-I %s: expected milliseconds, at least 1", text);
}

#define SETTINGS struct stat_settings
static const struct option_spec options[] = {
    OPTION(CUSTOM, "event", 'e', counting.events, "EVENTS", "Count these events instead of the default ones",
           parse_events_option),
    OPTIONS_OF(counting.target, target_option_specs),
    OPTION(FLAG, "no-inherit", 'i', counting.target.no_inherit, NULL,
           "Do not count new children and threads"),
    OPTION(NUMBER, "repeat", 'r', counting.repeats, "N", "Run the command N times, and show mean and spread"),
    OPTION(CUSTOM, "interval-print", 'I', counting.interval, "MS", "Print the counts of each interval",
           parse_interval),
    OPTION(NUMBER, "interval-count", 0, counting.most_intervals, "N", "Stop after N intervals"),
    OPTION(TEXT, "field-separator", 'x', separator, "TEXT", "Print separated values, in perf's columns"),
    OPTION(FLAG, "json|json-output", 'j', json, NULL, "Print one JSON object"),
    OPTION(TEXT, "output", 'o', output, "FILE", "Write the result here instead of to standard output"),
    {0},
};

static void print_interval(void *context, const struct counts *interval)
{
    struct stat_settings *settings = context;
    struct sink *sink = &settings->console.sink;
    if (settings->json) {
        json_open_object(&settings->writer, NULL);
        counts_to_json(interval, &settings->writer);
        json_close_object(&settings->writer);
        return;
    }
    if (settings->separator)
        counts_print_separated(interval, settings->separator, sink);
    else
        counts_print(interval, sink);
    sink_flush(sink);
    destination_publish(&settings->console.file, &(struct error){0});
}

static void print_totals(struct stat_settings *settings, const struct counts *totals,
                         const struct health *health)
{
    struct sink *sink = &settings->console.sink;
    if (settings->json) {
        if (settings->counting.interval)
            json_close_array(&settings->writer);
        counts_to_json(totals, &settings->writer);
        health_to_json(health, &settings->writer);
        json_close_object(&settings->writer);
        json_end_line(&settings->writer);
    } else if (!settings->counting.interval && settings->separator) {
        counts_print_separated(totals, settings->separator, sink);
    } else if (!settings->counting.interval) {
        output_char(&sink->out, '\n');
        counts_print(totals, sink);
        counts_print_times(totals, sink);
    }
}

static bool check(struct stat_settings *settings, char **command, struct error *error)
{
    struct counting_options *counting = &settings->counting;
    if (!target_is_given(&counting->target, command, "count", error))
        return false;
    if (counting->repeats && (!*command || counting->interval))
        return FAIL_USAGE(error, "-r repeats a command, and cannot be combined with -I");
    if (settings->separator && (settings->json || !*settings->separator))
        return FAIL_USAGE(error, "-x needs a separator, and cannot be combined with --json");
    if (counting->most_intervals && !counting->interval)
        return FAIL_USAGE(error, "--interval-count needs -I");
    if (settings->separator && text_equal(settings->separator, "\\t"))
        settings->separator = "\t";
    return output_check_text_ending("-o", settings->output, error) &&
           output_check(settings->output, NULL, NULL, error);
}

static int run(void *argument, char **command, struct error *error)
{
    struct stat_settings *settings = argument;
    if (!check(settings, command, error) || !console_open_file(&settings->console, settings->output, error))
        return failure_status(error);
    /* A program is going to parse our standard output, so the command must not write there. */
    bool owns_stdout =
        (settings->json || settings->separator) && destination_is_stdout(settings->output ?: "-");
    settings->counting.command_output = owns_stdout ? STDERR_FILENO : -1;
    settings->counting.context = settings;
    settings->counting.on_interval = print_interval;
    settings->writer.sink = &settings->console.sink;
    if (settings->json)
        json_open_object(&settings->writer, NULL);
    if (settings->json && settings->counting.interval)
        json_open_array(&settings->writer, "intervals");
    struct counting_result result = {0};
    bool counted = counting_run(&settings->counting, *command ? command : NULL, &result, error);
    CLEANUP(health_free) struct health health = count_check_health(&result.check);
    if (counted)
        print_totals(settings, &result.totals, &health);
    else
        settings->console.sink.out.size = 0;
    counts_free(&result.totals);
    int status = console_close(&settings->console,
                               counted ? result.status : status_of_failed_run(result.status, error), error);
    if (counted && *result.forbidden.message)
        console_remark("Some counters are missing: %s. %s", result.forbidden.message,
                       result.forbidden.remedy);
    for (size_t i = 0; counted && i < health.notes.count; i++)
        console_remark("%s", health.notes.items[i]);
    for (size_t i = 0; counted && i < health.remarks.count; i++)
        console_remark("%s", health.remarks.items[i]);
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
