/* perfglass script: prints each sample as text, as perf script does. */
#include "view/script/script.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/conventions.h"
#include "cli/inputs/input.h"
#include "cli/inputs/selection.h"
#include "cli/trace_options.h"
#include "view/file/file_header.h"
#include "view/file/file_summary.h"
#include "view/script/trace_script.h"

struct script_settings {
    struct input_settings input;
    struct selection_settings selection;
    struct script_options script;
    struct trace_shorthands shorthands;
    bool header, header_only;
    bool tasks, mappings, switches, losses, namespaces, cgroups, bpf, pokes;
};

static bool parse_fields(void *member, const char *text, struct error *error)
{
    return field_choice_parse(member, text, error);
}

#define SETTINGS struct script_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(CUSTOM, "fields", 'F', script.fields, "LIST",
           "Print these fields, or change the default ones with +field and -field", parse_fields),
    OPTION(FLAG, "json", 0, script.json, NULL, "Print one JSON object"),
    OPTION(FLAG, "ns", 0, script.nanoseconds, NULL, "Print times in nanoseconds"),
    OPTION(FLAG, "reltime", 0, script.times_from_first, NULL, "Print times since the first line"),
    OPTION(FLAG, "deltatime", 0, script.times_from_previous, NULL, "Print times since the line before"),
    OPTION(FLAG, "hide-call-graph", 'G', script.hide_stacks, NULL, "Print no stacks"),
    OPTION(FLAG, "header", 0, header, NULL, "First show where and how the recording was made"),
    OPTION(FLAG, "header-only", 0, header_only, NULL, "Show only where and how the recording was made"),
    OPTION(FLAG, "show-task-events", 0, tasks, NULL, "Also print fork, comm and exit records"),
    OPTION(FLAG, "show-mmap-events", 0, mappings, NULL, "Also print mappings"),
    OPTION(FLAG, "show-switch-events", 0, switches, NULL, "Also print context switches"),
    OPTION(FLAG, "show-lost-events", 0, losses, NULL, "Also print where records were lost"),
    OPTION(FLAG, "show-namespace-events", 0, namespaces, NULL, "Also print namespace records"),
    OPTION(FLAG, "show-cgroup-events", 0, cgroups, NULL, "Also print cgroup records"),
    OPTION(FLAG, "show-bpf-events", 0, bpf, NULL, "Also print BPF programs as they load"),
    OPTION(FLAG, "show-text-poke-events", 0, pokes, NULL, "Also print changes to kernel code"),
    OPTIONS_OF(shorthands, trace_shorthand_options),
    OPTIONS_OF(selection, event_options),
    OPTIONS_OF(selection, selection_options),
    {0},
};

static uint32_t shown_records(const struct script_settings *settings)
{
    return (settings->tasks ? 1U << PERF_RECORD_FORK | 1U << PERF_RECORD_COMM | 1U << PERF_RECORD_EXIT : 0) |
           (settings->mappings ? 1U << PERF_RECORD_MMAP | 1U << PERF_RECORD_MMAP2 : 0) |
           (settings->switches ? 1U << PERF_RECORD_SWITCH | 1U << PERF_RECORD_SWITCH_CPU_WIDE : 0) |
           (settings->losses ? 1U << PERF_RECORD_LOST : 0) |
           (settings->namespaces ? 1U << PERF_RECORD_NAMESPACES : 0) |
           (settings->cgroups ? 1U << PERF_RECORD_CGROUP : 0) |
           (settings->pokes ? 1U << PERF_RECORD_TEXT_POKE : 0) |
           (settings->bpf ? 1U << PERF_RECORD_KSYMBOL | 1U << PERF_RECORD_BPF_EVENT : 0);
}

static bool check_usage(const struct script_settings *settings, struct error *error)
{
    const struct script_options *script = &settings->script;
    if (script->json && (settings->header || settings->header_only))
        return FAIL_USAGE(error, "script's header has no JSON form; use report --header-only --json");
    if (script->times_from_first && script->times_from_previous)
        return FAIL_USAGE(error, "--reltime and --deltatime exclude each other: give one of them");
    return !script->json || !script_has_relative_times(script) ||
           FAIL_USAGE(error, "--reltime and --deltatime have no JSON form; its times are always absolute");
}

static int run(void *argument, char **operands, struct error *error)
{
    struct script_settings *settings = argument;
    struct script_options *script = &settings->script;
    if (!check_usage(settings, error))
        return EXIT_USAGE;
    const char *path = input_single_path(&settings->input, "perf.data", error);
    CLEANUP(recording_release)
    struct recording *recording = path ? input_open_recording(&settings->input, path, error) : NULL;
    CLEANUP(pt_trace_release) struct pt_trace *trace = NULL;
    trace_shorthands_apply(&settings->shorthands, &settings->selection.itrace, script);
    settings->selection.itrace.refused |= settings->header_only;
    if (!recording || !selection_open_trace(&settings->selection, recording, &trace, error) ||
        !selection_filter_event(&settings->selection, recording, error) ||
        !selection_prepare(&settings->selection, recording, &script->filter, error) ||
        (!trace && !field_choice_check(&script->fields, &recording->file.events, error)))
        return failure_status(error);
    script->shown_records = shown_records(settings);
    script->no_inlines = settings->selection.inlines == CHOICE_NO;
    script->hides_offsets_of_unnamed = conventions()->script_hides_offsets_of_unnamed;
    script->max_stack = settings->selection.max_stack;
    struct console console;
    console_open(&console, WITH_PAGER);
    if (settings->header_only || settings->header)
        file_header_print(&recording->file, &console.sink);
    if (settings->header_only)
        return console_close(&console, EXIT_DONE, error);
    CLEANUP(health_free)
    struct health health = trace
                               ? trace_script_print(trace, script, &settings->selection.itrace, &console.sink)
                               : script_print(recording, script, &console.sink);
    int status = console_close(&console, status_of_health(&health), error);
    if (health.notes.count && !console.sink.failure && !script->json)
        console_print_health(&health);
    return status;
}

static void release(void *settings)
{
    selection_release(&((struct script_settings *)settings)->selection);
}

const struct command script_command = {.name = "script",
                                       .synopsis = "[-i FILE] [OPTIONS]",
                                       .summary = "Print each sample as text, as perf script does",
                                       .options = options,
                                       .settings_size = sizeof(SETTINGS),
                                       .operands = NO_OPERANDS,
                                       .run = run,
                                       .release = release};
