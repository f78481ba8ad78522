#include "base/text.h"
#include "cli/c2c_recording.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/output_checks.h"
#include "view/sharing/sharing_view.h"

enum { MOST_BROWSED_LINES = 200 };

struct view_settings {
    bool json, full, stats, types;
    const char *html;
};

struct c2c_settings {
    struct c2c_record_settings record;
    struct view_settings view;
    struct input_settings input;
};

#define SETTINGS struct view_settings
static const struct option_spec view_options[] = {
    OPTION(FLAG, "full", 0, full, NULL, "Print every table and every line"),
    OPTION(FLAG, "stats", 0, stats, NULL, "Print only the totals"),
    OPTION(FLAG, "types", 0, types, NULL, "Rank structs and members by cost, shared or not"),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION(TEXT, "html", 0, html, "FILE", "Write one self-contained page"),
    {0},
};
#undef SETTINGS

#define SETTINGS struct c2c_settings
static const struct option_spec record_options[] = {OPTIONS_OF(record, c2c_record_options), {0}};
static const struct option_spec report_options[] = {
    OPTIONS_OF(input, input_options), OPTIONS_OF(view, view_options), {0}};
static const struct option_spec both_options[] = {
    OPTIONS_OF(record, c2c_record_options),
    OPTIONS_OF(view, view_options),
    OPTION_ALWAYS("stdio", 0, "Print text; this form always does"),
    {0}};

static bool check_view(const struct view_settings *view, struct error *error)
{
    if (view->html && (view->json || view->stats))
        return FAIL_USAGE(error, "--html goes with neither --json nor --stats");
    return !view->stats || !(view->full || view->types) ||
           FAIL_USAGE(error, "--stats goes with neither --full nor --types");
}

static int print(const struct sharing *sharing, const struct view_settings *view, const char *path,
                 struct error *error)
{
    struct console console;
    AUTO_FREE char *title = text_format("Cache line contention in %s", path);
    if (!view->html)
        console_open(&console, !view->json && (view->full || view->types) ? WITH_PAGER : NO_PAGER);
    else if (!console_open_file(&console, view->html, error))
        return EXIT_FAILED;
    if (view->html)
        sharing_write_page(sharing, title, &console.sink);
    else if (view->json)
        sharing_to_json(sharing, &(struct json){.sink = &console.sink});
    else if (view->full || !view->types)
        (view->full    ? sharing_print_full
         : view->stats ? sharing_print_totals
                       : sharing_print_verdict)(sharing, &console.sink);
    if (view->types && !view->json && !view->html)
        sharing_print_types(sharing, &console.sink);
    return console_close(&console, status_of_health(&sharing->health), error);
}

static int report(struct c2c_settings *settings, const char *path, struct error *error)
{
    const struct view_settings *view = &settings->view;
    bool is_whole = view->full || (view->json && !view->stats);
    bool browses = !is_whole && !view->stats && !view->types && !view->html && !settings->input.stdio &&
                   console_is_interactive();
    CLEANUP(recording_release)
    struct recording *recording = input_open_recording(&settings->input, path, error);
    if (!recording)
        return failure_status(error);
    struct sharing_options wanted = {.most_lines = is_whole                     ? SIZE_MAX
                                                   : browses || view->html      ? MOST_BROWSED_LINES
                                                   : view->stats || view->types ? 0
                                                                                : VERDICT_LINES,
                                     .with_latencies = is_whole || browses,
                                     .with_types = view->types || view->html || browses};
    CLEANUP(sharing_free) struct sharing sharing;
    if (!sharing_analyse(&sharing, recording, &wanted, error))
        return failure_status(error);
    if (!browses || !sharing.lines.count)
        return print(&sharing, view, path, error);
    progress_end();
    return sharing_browse(&sharing, console_wants_colour(), error) ? status_of_health(&sharing.health)
                                                                   : EXIT_FAILED;
}

static int run_record(void *argument, char **command, struct error *error)
{
    struct c2c_record_settings *settings = &((struct c2c_settings *)argument)->record;
    int status = 0;
    if (settings->lists_events)
        return c2c_list_events(settings, error);
    c2c_make_recording(settings, command, &status, error);
    return status;
}

static int run_report(void *argument, char **operands, struct error *error)
{
    struct c2c_settings *settings = argument;
    if (!check_view(&settings->view, error) ||
        !output_check_page(settings->view.html, &settings->input, "perf.data", error))
        return failure_status(error);
    const char *path = input_single_path(&settings->input, "perf.data", error);
    return path ? report(settings, path, error) : failure_status(error);
}

static bool check_outputs(const char *recording, const char *page, struct error *error)
{
    if (destination_is_stdout(recording))
        return FAIL_USAGE(error, "-o - needs c2c record: the report reads a file");
    if (outputs_collide(page, recording))
        return FAIL_USAGE(error, "--html needs a file of its own, and %s is for the recording", recording);
    return output_check_page(page, NULL, NULL, error);
}

/* Only c2c asks for the source of each access or, with a timer, stores what its watchpoints saw. */
static bool is_c2c_recording(const char *path)
{
    struct stat status;
    struct perf_file file;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !perf_file_open(&file, path, &(struct error){0}))
        return false;
    bool found = appendix_block(output_contents(&file.appendix), BLOCK_WATCH).at;
    vector_each(event, &file.events.list)
        found |= ((*event)->attr.sample_type & PERF_SAMPLE_DATA_SRC) != 0;
    perf_file_close(&file);
    return found;
}

static int run_both(void *argument, char **command, struct error *error)
{
    struct c2c_settings *settings = argument;
    struct recorder_options *recorder = &settings->record.recorder;
    const char *page = settings->view.html;
    int status = 0;
    if (settings->record.lists_events)
        return c2c_list_events(&settings->record, error);
    if (!check_view(&settings->view, error) || !check_outputs(recorder->output ?: "perf.data", page, error))
        return failure_status(error);
    recorder->keeps_stdout = settings->view.json || (page && destination_is_stdout(page));
    /* The user asked for a report, not for a new perf.data, and may not expect the earlier one to move. */
    recorder->announces_move = true;
    recorder->keeps_displaced = !recorder->output && !is_c2c_recording("perf.data.old");
    if (!c2c_make_recording(&settings->record, command, &status, error))
        return status;
    signals_release();
    settings->input.stdio = true;
    int reported = report(settings, recorder->written_path, error);
    return status ?: reported;
}

static void release(void *settings)
{
    sampling_options_free(&((struct c2c_settings *)settings)->record.recorder.sampling);
}

const struct command c2c_command = {.name = "c2c",
                                    .synopsis = "[OPTIONS] [--] [COMMAND...]",
                                    .summary = "Name the struct members that fight over a cache line",
                                    .options = both_options,
                                    .settings_size = sizeof(SETTINGS),
                                    .operands = COMMAND_OPERANDS,
                                    .run = run_both,
                                    .release = release};
const struct command c2c_record_command = {.name = "c2c record",
                                           .synopsis = "[OPTIONS] [--] [COMMAND...]",
                                           .summary =
                                               "Sample memory accesses into perf.data, with or without a PMU",
                                           .options = record_options,
                                           .settings_size = sizeof(SETTINGS),
                                           .operands = COMMAND_OPERANDS,
                                           .run = run_record,
                                           .release = release};
const struct command c2c_report_command = {.name = "c2c report",
                                           .synopsis = "[-i FILE] [OPTIONS]",
                                           .summary = "Show the contended cache lines of a recording",
                                           .options = report_options,
                                           .settings_size = sizeof(SETTINGS),
                                           .operands = NO_OPERANDS,
                                           .run = run_report,
                                           .release = release};
