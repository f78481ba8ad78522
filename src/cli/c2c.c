#include "base/text.h"
#include "binary/instruction.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/sampling_options.h"
#include "format/appendix.h"
#include "kernel/event_open.h"
#include "live/line_watcher.h"
#include "live/memory_events.h"
#include "view/sharing_view.h"

#include <errno.h>

/* The timer's rate and the watchpoints' budget together stay under 3% of the CPU time. */
enum {
    TIMER_FREQUENCY = 999,
    HARDWARE_FREQUENCY = 4000,
    TIMER_RING_SIZE = 256 << 10,
    MOST_BROWSED_LINES = 200
};
enum source { SOURCE_ANY, SOURCE_HARDWARE, SOURCE_TIMER };

struct record_settings {
    struct recorder_options recorder;
    struct memory_event_options memory;
    enum source source;
    bool lists_events, quiet;
};

struct view_settings {
    bool json, full, stats, types;
    const char *html;
};

struct c2c_settings {
    struct record_settings record;
    struct view_settings view;
    struct input_settings input;
};

static bool parse_source(void *member, const char *text, struct error *error)
{
    static const char *const names[] = {"auto", "hardware", "timer"};
    int index = TEXT_INDEX(text, names);
    *(enum source *)member = MAX(index, 0);
    return index >= 0 || FAIL_USAGE(error, "--source %s: expected auto, hardware or timer", text);
}

#define SETTINGS struct record_settings
static const struct option_spec recording_options[] = {
    OPTION(TEXT, "output", 'o', recorder.output, "FILE", "Write the recording here (default: perf.data)"),
    OPTION(CUSTOM, "source", 0, source, "WHICH", "hardware or timer (default: hardware, if it can be had)",
           parse_source),
    OPTION(NUMBER, "ldlat", 'l', memory.least_latency, "CYCLES",
           "Sample only loads that take this long (default: 30)"),
    OPTION(FLAG, "all-user", 'u', memory.only_user, NULL, "Sample only user space"),
    OPTION(FLAG, "all-kernel", 'k', memory.only_kernel, NULL, "Sample only the kernel"),
    OPTION(NUMBER, "freq", 'F', recorder.sampling.frequency, "HZ",
           "Samples a second (default: 4000; timer: 999)"),
    OPTION(NUMBER, "count", 'c', recorder.sampling.period, "N", "Sample every N events instead"),
    OPTION(NUMBERS, "pid", 'p', recorder.sampling.target.pids, "LIST", "Measure these processes"),
    OPTION(NUMBERS, "tid", 't', recorder.sampling.target.tids, "LIST", "Measure these threads"),
    OPTION(FLAG, "all-cpus", 'a', recorder.sampling.target.all_cpus, NULL, "Measure the whole system"),
    OPTION(NUMBERS, "cpu", 'C', recorder.sampling.target.cpus, "LIST", "Measure these CPUs"),
    OPTION(FLAG, "list-events", 0, lists_events, NULL, "Print the memory events that sysfs offers, and stop"),
    OPTION(FLAG, "quiet", 'q', quiet, NULL, "Print no progress"),
    OPTION_ALWAYS("phys-data", 0, "As in perf; physical addresses are recorded wherever that is allowed"),
    {0},
};
#undef SETTINGS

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
static const struct option_spec record_options[] = {OPTIONS_OF(record, recording_options), {0}};
static const struct option_spec report_options[] = {
    OPTIONS_OF(input, input_options), OPTIONS_OF(view, view_options), {0}};
static const struct option_spec both_options[] = {
    OPTIONS_OF(record, recording_options),
    OPTIONS_OF(view, view_options),
    OPTION_ALWAYS("stdio", 0, "Print text; this form always does"),
    {0}};

static bool use_hardware(struct record_settings *settings, const text_list *events, struct error *error)
{
    struct sampling_options *sampling = &settings->recorder.sampling;
    if (!events->count) {
        error_set(error, "%s needs hardware memory events (Intel PEBS or AMD IBS), and this machine has none",
                  settings->memory.least_latency ? "--ldlat"
                  : settings->memory.only_kernel ? "-k"
                                                 : "--source hardware");
        return REMEDY(error, "Without that option, c2c uses timer samples of user space.");
    }
    vector_each(event, events)
        if (!event_specs_parse(*event, &sampling->events, error))
            return false;
    vector_each(spec, &sampling->events)
        spec->physical_is_optional = true;
    sampling->data_addresses = sampling->physical_addresses = sampling->weights = true;
    sampling->frequency = sampling->frequency ?: sampling->period ? 0 : HARDWARE_FREQUENCY;
    return true;
}

static bool use_timer(struct record_settings *settings, struct error *error)
{
    struct sampling_options *sampling = &settings->recorder.sampling;
#ifndef __x86_64__
    return FAIL(error,
                "there are no memory events here, and timer samples need an instruction decoder, which "
                "exists only for x86-64");
#endif
    if (!instructions_available())
        return FAIL(error,
                    "timer samples need an instruction decoder, and this perfglass was built without Zydis");
    sampling->registers = sampling->data_mappings = true;
    sampling->frequency = sampling->frequency ?: sampling->period ? 0 : TIMER_FREQUENCY;
    /* Small rings leave locked memory for those of the watchpoints. */
    sampling->ring_size = sampling->frequency == TIMER_FREQUENCY ? TIMER_RING_SIZE : 0;
    return event_specs_parse("cpu-clock:u", &sampling->events, error);
}

/* A VM may list events that it cannot open. */
static bool hardware_works(const struct record_settings *settings, const text_list *events)
{
    const struct target_options *target = &settings->recorder.sampling.target;
    if (!events->count || event_is_available(events->items[0], target->all_cpus || target->cpus.count, true))
        return events->count;
    console_remark("Cannot open %s (%s), so timer samples are used instead.", events->items[0],
                   strerror(errno));
    return false;
}

static bool choose_events(struct record_settings *settings, struct error *error)
{
    CLEANUP(text_list_free) text_list events = {0};
    bool needs_hardware =
        settings->memory.least_latency || (settings->memory.only_kernel && !settings->memory.only_user);
    if (settings->source == SOURCE_TIMER)
        return needs_hardware
                   ? FAIL_USAGE(error, "--ldlat and -k are for hardware samples, not for --source timer")
                   : use_timer(settings, error);
    bool insists = needs_hardware || settings->source == SOURCE_HARDWARE;
    if (!memory_events_choose(&settings->memory, &events, error)) {
        if (insists)
            return false;
        console_remark("%s, so timer samples are used instead.", error->message);
        *error = (struct error){0};
    }
    return insists || hardware_works(settings, &events) ? use_hardware(settings, &events, error)
                                                        : use_timer(settings, error);
}

static int list_events(const struct record_settings *settings, struct error *error)
{
    CLEANUP(text_list_free) text_list events = {0};
    CLEANUP(event_specs_free) event_specs specs = {0};
    if (!memory_events_choose(&settings->memory, &events, error))
        return EXIT_FAILED;
    vector_each(event, &events)
        if (!event_specs_parse(*event, &specs, error))
            return EXIT_FAILED;
    struct console console;
    console_open(&console, NO_PAGER);
    vector_each(spec, &specs)
        output_format(&console.sink.out, "%s type=%u config=0x%llx config1=0x%llx leader=%zu\n", spec->name,
                      spec->attr.type, spec->attr.config, spec->attr.config1, spec->leader);
    if (!specs.count)
        console_remark("This machine has no memory events; c2c uses timer samples.");
    return console_close(&console, EXIT_DONE, error);
}

static void announce(void *context, struct recorder *recorder)
{
    session_announce(&recorder->session);
}

static void remark(void *context, const char *text)
{
    console_remark("%s", text);
}

static void describe_file(void *context, struct recorder *recorder, struct recording_file *file)
{
    console_remark("Wrote %s samples to %s.", GROUPED(file->tally.samples), file->destination.path);
}

/* `*status` is the exit status, whether or not there is a recording. */
static bool make_recording(struct record_settings *settings, char **command, int *status, struct error *error)
{
    struct recorder_options *recorder = &settings->recorder;
    bool ready =
        (*command || target_options_name_anything(&recorder->sampling.target) ||
         FAIL_USAGE(error, "record what? Give a command after --, or -p PID, or -a for the whole system")) &&
        choose_events(settings, error);
    recorder->output = recorder->output ?: "perf.data";
    recorder->sampling.stacks.method = STACKS_NONE;
    recorder->sampling.sample_cpu = true;
    sampling_default_clock(&recorder->sampling);
    recorder->on_remark = remark;
    recorder->on_start = settings->quiet ? NULL : announce;
    recorder->on_file = settings->quiet ? NULL : describe_file;
    struct line_watcher *watcher = recorder->sampling.registers ? line_watcher_attach(recorder) : NULL;
    bool recorded = ready && recorder_run(recorder, *command ? command : NULL, status, error);
    line_watcher_free(watcher);
    if (recorded)
        *error = (struct error){0};
    else if (*status != 126 && *status != 127)
        *status = failure_status(error);
    return recorded;
}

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
        sharing_to_json(sharing, &(struct json){&console.sink});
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
    struct sharing_options wanted = {is_whole                     ? SIZE_MAX
                                     : browses || view->html      ? MOST_BROWSED_LINES
                                     : view->stats || view->types ? 0
                                                                  : VERDICT_LINES,
                                     is_whole || browses, view->types || view->html || browses,
                                     appendix_block(output_contents(&recording->file.appendix), BLOCK_WATCH)};
    CLEANUP(sharing_free) struct sharing sharing;
    if (!sharing_analyse(&sharing, recording, &wanted, error))
        return failure_status(error);
    if (!browses || !sharing.lines.count)
        return print(&sharing, view, path, error);
    progress_end();
    return sharing_browse(&sharing, !*(getenv("NO_COLOR") ?: ""), error) ? status_of_health(&sharing.health)
                                                                         : EXIT_FAILED;
}

static int run_record(void *argument, char **command, struct error *error)
{
    struct record_settings *settings = &((struct c2c_settings *)argument)->record;
    int status = 0;
    if (settings->lists_events)
        return list_events(settings, error);
    make_recording(settings, command, &status, error);
    return status;
}

static int run_report(void *argument, char **operands, struct error *error)
{
    struct c2c_settings *settings = argument;
    const char *path =
        check_view(&settings->view, error) ? input_single_path(&settings->input, "perf.data", error) : NULL;
    return path ? report(settings, path, error) : failure_status(error);
}

static int run_both(void *argument, char **command, struct error *error)
{
    struct c2c_settings *settings = argument;
    int status = 0;
    if (settings->record.lists_events)
        return list_events(&settings->record, error);
    if (!check_view(&settings->view, error) ||
        (text_equal(settings->record.recorder.output ?: "", "-") &&
         !FAIL_USAGE(error, "-o - needs c2c record: the report reads a file")))
        return EXIT_USAGE;
    settings->record.recorder.keeps_stdout = settings->view.json;
    if (!make_recording(&settings->record, command, &status, error))
        return status;
    settings->input.stdio = true;
    int reported = report(settings, settings->record.recorder.output, error);
    return status ?: reported;
}

static void release(void *settings)
{
    sampling_options_free(&((struct c2c_settings *)settings)->record.recorder.sampling);
}

const struct command c2c_command = {"c2c",
                                    "[OPTIONS] [--] [COMMAND...]",
                                    "Name the struct members that fight over a cache line",
                                    both_options,
                                    sizeof(SETTINGS),
                                    COMMAND_OPERANDS,
                                    run_both,
                                    release};
const struct command c2c_record_command = {"c2c record",
                                           "[OPTIONS] [--] [COMMAND...]",
                                           "Sample memory accesses into perf.data, with or without a PMU",
                                           record_options,
                                           sizeof(SETTINGS),
                                           COMMAND_OPERANDS,
                                           run_record,
                                           release};
const struct command c2c_report_command = {"c2c report",
                                           "[-i FILE] [OPTIONS]",
                                           "Show the contended cache lines of a recording",
                                           report_options,
                                           sizeof(SETTINGS),
                                           NO_OPERANDS,
                                           run_report,
                                           release};
