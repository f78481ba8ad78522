/* perfglass graph report: shows a trace of function calls as a graph, as statistics or as a timeline. */
#include "analysis/calls/to_profile.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs/call_input.h"
#include "cli/output_checks.h"
#include "view/calls/call_page.h"
#include "view/calls/call_summary.h"
#include "view/export/folded.h"
#include "view/output/health_view.h"

enum { DEFAULT_SLOWEST = 5 };

struct graph_report_settings {
    struct input_settings input;
    struct call_selection selection;
    struct graph_columns columns;
    text_list slowest, histograms;
    uint64_t count;
    const char *html;
    bool summary, json, folded;
};

#define SETTINGS struct graph_report_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(FLAG, "summary", 0, summary, NULL, "Print times by function and by interrupt, not the graph"),
    OPTION(TEXTS, "slowest", 0, slowest, "FUNCTION",
           "Print the slowest calls of this function, with their trees"),
    OPTION(NUMBER, "count", 'n', count, "N", "How many calls --slowest prints (default: 5)"),
    OPTION(TEXTS, "histogram", 0, histograms, "FUNCTION",
           "Print a histogram of this function's or interrupt's durations"),
    OPTION(FLAG, "folded", 0, folded, NULL, "Print folded stacks, weighted by net nanoseconds"),
    OPTION(FLAG, "json", 0, json, NULL, "Print the summary as one JSON object"),
    OPTION(TEXT, "html", 0, html, "FILE", "Write a page with a timeline of the calls"),
    OPTION(FLAG, "no-irqs", 0, selection.no_interrupts, NULL, "Leave interrupts out, and rank by net time"),
    OPTION(TEXTS, "function|symbols", 'S', selection.functions, "LIST",
           "Only these functions (globs), and what they call"),
    OPTION(TEXTS, "comms|task", 'c', selection.comms, "LIST", "Only tasks of these names"),
    OPTION(NUMBERS, "tid|pid", 0, selection.tids, "LIST", "Only tasks with these ids"),
    OPTION(NUMBERS, "cpu", 'C', selection.cpus, "LIST", "Only these CPUs"),
    OPTION(NUMBER, "depth|max-depth", 'D', selection.max_depth, "N", "Only N levels of calls"),
    OPTION(CUSTOM, "min-duration|threshold", 0, selection.min_duration, "TIME",
           "Only calls that took at least this long, such as 50us", parse_microseconds),
    OPTION(FLAG, "abstime", 0, columns.time, NULL, "Add a column of timestamps to the graph"),
    OPTION(FLAG, "proc", 0, columns.task, NULL, "Add a column of tasks to the graph"),
    {0},
};

static bool check(const struct graph_report_settings *settings, struct error *error)
{
    bool wants_tables =
        settings->summary || settings->json || settings->slowest.count || settings->histograms.count;
    if (wants_tables + settings->folded + (settings->html != NULL) > 1)
        return FAIL_USAGE(error, "--folded and --html cannot be combined with another view");
    if (settings->count && !settings->slowest.count)
        return FAIL_USAGE(error, "--count needs --slowest");
    return true;
}

static bool fail_for_missing_calls(const text_list *names, struct error *error)
{
    error_set(error, "the trace has no call of %s with a duration%s", names->items[0],
              names->count > 1 ? ", nor of the others" : "");
    return REMEDY(error, "--summary lists the functions in the trace.");
}

static bool print_slowest(const struct graph_report_settings *settings, struct call_source *source,
                          struct json *json, struct error *error)
{
    CLEANUP(slowest_calls_free) struct slowest_calls slowest;
    slowest_calls_find(&slowest, source, &settings->selection, &settings->slowest,
                       settings->count ?: DEFAULT_SLOWEST);
    if (settings->json)
        slowest_calls_to_json(&slowest, source, &settings->selection, json);
    else if (slowest.calls.count)
        slowest_calls_print(&slowest, source, &settings->selection, settings->columns, json->sink);
    return slowest.calls.count || settings->json || fail_for_missing_calls(&settings->slowest, error);
}

static bool print_summary(const struct graph_report_settings *settings, struct call_source *source,
                          struct json *json, struct error *error)
{
    CLEANUP(call_summary_free) struct call_summary summary;
    call_summary_make(&summary, source, &settings->selection);
    if (settings->json) {
        CLEANUP(health_free) struct health health = calls_health(source);
        health_to_json(&health, json);
        call_summary_to_json(&summary, json);
        if (settings->histograms.count)
            call_histograms_to_json(&summary, &settings->histograms, json);
        return true;
    }
    if (settings->summary)
        call_summary_print(&summary, json->sink);
    return !settings->histograms.count ||
           call_histograms_print(&summary, &settings->histograms, settings->selection.no_interrupts,
                                 json->sink) ||
           fail_for_missing_calls(&settings->histograms, error);
}

static bool print_tables(const struct graph_report_settings *settings, struct call_source *source,
                         struct sink *sink, struct error *error)
{
    struct json json = {.sink = sink};
    if (settings->json)
        json_open_object(&json, NULL);
    bool wants_summary = settings->summary || settings->json || settings->histograms.count;
    if ((wants_summary && !print_summary(settings, source, &json, error)) ||
        (settings->slowest.count && !print_slowest(settings, source, &json, error)))
        return false;
    if (settings->json) {
        json_close_object(&json);
        json_end_line(&json);
    }
    return true;
}

static bool print_folded(const struct graph_report_settings *settings, struct call_source *source,
                         struct sink *sink, struct error *error)
{
    CLEANUP(profile_free) struct profile profile;
    profile_init(&profile, SAME_NAME);
    profile_add_calls(&profile, source, &settings->selection,
                      &(struct profile_options){.context_fields = BY_COMM}, NULL);
    profile_order_by_name(&profile);
    folded_print(&profile, sink);
    return profile_used_events(&profile) ||
           FAIL(error, "no calls with durations were found, so there is nothing to fold");
}

static void print_page(const struct graph_report_settings *settings, struct call_source *source,
                       struct sink *sink)
{
    CLEANUP(call_summary_free) struct call_summary summary;
    struct call_timeline timeline;
    const text_list *paths = &settings->input.paths;
    AUTO_FREE char *title =
        text_format("Calls in %s", paths->count ? text_base_name(paths->items[0]) : "the trace");
    call_summary_make(&summary, source, &settings->selection);
    call_timeline_make(&timeline, source, &settings->selection);
    call_page_print(&summary, &timeline, &settings->selection, title, sink);
    vector_free(&timeline.spans);
}

static bool print_view(const struct graph_report_settings *settings, struct call_source *source,
                       struct sink *sink, struct error *error)
{
    if (settings->folded)
        return print_folded(settings, source, sink, error);
    if (settings->summary || settings->json || settings->slowest.count || settings->histograms.count)
        return print_tables(settings, source, sink, error);
    if (settings->html)
        print_page(settings, source, sink);
    else
        call_graph_print(source, &settings->selection, settings->columns, sink);
    return true;
}

static int run(void *argument, char **operands, struct error *error)
{
    struct graph_report_settings *settings = argument;
    CLEANUP(call_input_close) struct call_input input = {0};
    struct console console;
    if (!check(settings, error) || !output_check_page(settings->html, &settings->input, "trace.dat", error) ||
        !call_input_open(&input, &settings->input, error))
        return failure_status(error);
    if (!settings->html)
        console_open(&console, settings->json || settings->folded ? NO_PAGER : WITH_PAGER);
    else if (!console_open_file(&console, settings->html, error))
        return failure_status(error);
    bool printed = print_view(settings, input.source, &console.sink, error);
    CLEANUP(health_free) struct health health = calls_health(input.source);
    int status = console_close(&console, printed ? status_of_health(&health) : EXIT_FAILED, error);
    vector_each(note, &health.notes)
        if (!console.sink.failure)
            console_remark("%s", *note);
    return status;
}

const struct command graph_report_command = {
    .name = "graph report",
    .synopsis = "[-i FILE] [--summary | --slowest FUNCTION | ...] [OPTIONS]",
    .summary = "Show a function graph, with interrupts marked and taken out of the times",
    .options = options,
    .settings_size = sizeof(SETTINGS),
    .operands = NO_OPERANDS,
    .run = run};
