/*
 * perfglass report: shows a profile as text, as JSON or in the terminal browser, or describes the file
 * itself.
 */
#include "view/profile/report.h"
#include "analysis/profile/regrouping.h"
#include "analysis/waits/thread_groups.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/conventions.h"
#include "cli/graph_option.h"
#include "cli/inputs/profile_input.h"
#include "cli/thread_reports.h"
#include "view/file/file_header.h"
#include "view/file/file_summary.h"
#include "view/output/health_view.h"
#include "view/terminal/browser.h"

/* As in perf report. */
#define DEFAULT_TIME_QUANTUM (100 * MILLISECOND)
#define DEFAULT_PARENT_PATTERN "^sys_|^do_page_fault"

struct report_settings {
    struct input_settings input;
    struct selection_settings selection;
    struct sort_order order;
    struct graph_settings graph;
    const char *percent_limit, *fields, *separator, *parent;
    bool excludes_other, hides_unnamed, joins_events, quiet, verbose;
    uint64_t time_quantum;
    enum syntax syntax;
    bool hierarchy, full_paths;
    enum choice children, branches;
    bool json, show_samples, show_period, inverted, stats, dump, header, header_only, tasks, locks;
};

/* As in perf, a bare number counts nanoseconds. Times are printed in microseconds. */
static bool parse_time_quantum(void *member, const char *text, struct error *error)
{
    uint64_t *quantum = member;
    return (text_to_duration(text, 1, quantum) && *quantum >= MICROSECOND) ||
           FAIL_USAGE(error, "--time-quantum %s: expected a duration of at least 1us, such as 10ms", text);
}

#define SETTINGS struct report_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION(CUSTOM, "sort", 's', order, "KEYS",
           "Group by comm, pid, tid, tgid, cpu, dso, symbol, inline, srcline, srcfile, time, host, pmu, "
           "state, wait, waker, parent",
           parse_sort),
    OPTION(CUSTOM, "time-quantum", 0, time_quantum, "TIME", "The slices of --sort time (default: 100ms)",
           parse_time_quantum),
    OPTION(FLAG, "hierarchy", 'H', hierarchy, NULL, "Group the rows by the first sort key, then by the next"),
    OPTION(FLAG, "full-source-path", 0, full_paths, NULL, "Name source files by their paths"),
    OPTION(CHOICE, "children", 0, children, NULL,
           "Sort by time including callees, or by each function's own time"),
    OPTION(CUSTOM, "call-graph", 'g', graph, "[STYLE]",
           "Call graphs: graph|fractal|flat|folded|none, threshold, caller|callee, function|srcline, "
           "percent|period|count",
           parse_graph),
    OPTION(FLAG, "inverted", 'G', inverted, NULL, "Print call graphs from the caller down, like -g caller"),
    OPTION(FLAG, "show-nr-samples", 'n', show_samples, NULL, "Show each row's number of samples"),
    OPTION(FLAG, "show-total-period", 0, show_period, NULL, "Show each row's number of events"),
    OPTION(TEXT, "percent-limit", 0, percent_limit, "PERCENT",
           "Leave out rows and branches below this share"),
    OPTION(TEXT, "fields", 'F', fields, "LIST",
           "Print these columns: overhead, overhead_children, sample, period and sort keys"),
    OPTION(TEXT, "field-separator", 't', separator, "TEXT",
           "Put this between the columns, instead of padding them"),
    OPTION(FLAG, "group", 0, joins_events, NULL, "Print one table, with columns for each event"),
    OPTION(TEXT, "parent", 'p', parent, "REGEX", "Also group by the function of each stack that matches"),
    OPTION(FLAG, "exclude-other", 'x', excludes_other, NULL, "Leave out the rows that have no parent"),
    OPTION(FLAG, "hide-unresolved", 'U', hides_unnamed, NULL,
           "Leave out the samples and frames in code without a name"),
    OPTION(FLAG, "quiet", 'q', quiet, NULL, "Print only the rows and their call graphs"),
    OPTION(FLAG, "verbose", 'v', verbose, NULL, "Name each file by its path"),
    OPTION_ALWAYS("tui", 0, "As in perf; on a terminal, the browser is the default"),
    OPTION(CHOICE, "branch-stack", 'b', branches, NULL, "Count recorded branches instead of samples"),
    OPTION(CUSTOM, "disassembler-style", 'M', syntax, "SYNTAX",
           "Write x86 instructions in att or intel syntax", parse_syntax),
    OPTIONS_OF(selection, event_options),
    OPTIONS_OF(selection, idle_options),
    OPTIONS_OF(selection, selection_options),
    OPTION(FLAG, "tasks", 0, tasks, NULL, "Show the process tree, with command lines and times"),
    OPTION(FLAG, "locks", 0, locks, NULL, "Show the contended locks, with their holders and waiters"),
    OPTION(FLAG, "stats", 0, stats, NULL, "Count the records, in all and by event"),
    OPTION(FLAG, "dump-raw-trace", 'D', dump, NULL, "Describe every record"),
    OPTION(FLAG, "header", 0, header, NULL, "First show where and how the recording was made"),
    OPTION(FLAG, "header-only", 0, header_only, NULL, "Show only where and how the recording was made"),
    {0},
};

static void print_records(const struct report_settings *settings, const struct recording *recording,
                          struct sink *sink, struct sample_tally *tally)
{
    struct json json = {.sink = sink};
    if (settings->header || settings->header_only) {
        if (settings->json)
            file_header_to_json(&recording->file, &json);
        else
            file_header_print(&recording->file, sink);
    }
    if (!settings->stats && !settings->dump)
        return;
    if (settings->dump)
        file_dump_records(recording, &tally->malformed, sink);
    if (settings->json)
        file_stats_to_json(recording, &json);
    else
        file_stats_print(recording, sink);
}

static int summarise_file(struct report_settings *settings, struct error *error)
{
    const char *path = input_single_path(&settings->input, "perf.data", error);
    if (settings->json && settings->dump)
        (void)FAIL_USAGE(error, "-D has no JSON form; script --json prints each sample");
    if (!sample_filter_is_empty(&settings->selection.filter))
        (void)FAIL_USAGE(error, "--stats, -D and --header-only describe the whole file, and take no filter");
    settings->input.naming.need =
        settings->stats || settings->dump || settings->json ? NEED_COUNTS : NEED_HEADER;
    CLEANUP(recording_release)
    struct recording *recording =
        *error->message ? NULL : input_open_recording(&settings->input, path, error);
    if (!recording)
        return failure_status(error);
    struct console console;
    console_open(&console, WITH_PAGER);
    CLEANUP(sample_tally_free) struct sample_tally tally = file_tally(&recording->file);
    output_text(&console.sink.out, settings->json ? "{" : "");
    print_records(settings, recording, &console.sink, &tally);
    struct health_facts facts = recording_facts(recording, &tally);
    struct account unknown = {0};
    if (!settings->stats && !settings->dump) {
        facts.account = &unknown;
        facts.duration = 0;
    }
    vector_each(event, &recording->file.events.list)
        facts.periods_unread |= !(*event)->timer_period;
    CLEANUP(health_free) struct health health = health_assess(&facts);
    health.stacks_unread = true;
    if (settings->json) {
        struct json json = {.sink = &console.sink, .needs_comma = true};
        health_to_json(&health, &json);
        output_text(&console.sink.out, "}\n");
    }
    int status = console_close(&console, status_of_health(&health), error);
    if (health.notes.count && !settings->json)
        console_print_health(&health);
    return status;
}

static bool shapes_text(const struct report_settings *settings)
{
    return settings->fields || settings->separator || settings->joins_events;
}

static bool chooses_layout(const struct report_settings *settings)
{
    return settings->order.count || settings->children || settings->graph.given || settings->inverted ||
           settings->show_samples || settings->show_period || settings->percent_limit ||
           settings->hierarchy || settings->branches == CHOICE_YES || shapes_text(settings) ||
           settings->parent || settings->excludes_other || settings->hides_unnamed || settings->quiet ||
           settings->verbose;
}

static bool wants_overview(const struct report_settings *settings)
{
    return conventions()->report_has_overview && !settings->json && !chooses_layout(settings);
}

static int show_tasks_or_locks(struct report_settings *settings, struct error *error)
{
    if (chooses_layout(settings) || settings->stats || settings->dump || settings->header ||
        settings->header_only || (settings->tasks && settings->locks)) {
        (void)FAIL_USAGE(error, "%s is a report of its own, so it takes no option that shapes another",
                         settings->tasks ? "--tasks" : "--locks");
        return EXIT_USAGE;
    }
    return (settings->tasks ? report_tasks : report_locks)(&settings->input, &settings->selection,
                                                           settings->json, error);
}

static bool has_parent(const void *scope, const struct context *context)
{
    return !text_equal(context->parent, OTHER_PARENT);
}

static bool check_layout_options(const struct report_settings *settings, struct error *error)
{
    if (settings->hierarchy && settings->children == CHOICE_YES)
        return FAIL_USAGE(error,
                          "--hierarchy divides each group's own time, so it cannot be used with --children");
    if ((settings->hierarchy || settings->json) && shapes_text(settings))
        return FAIL_USAGE(error, "--fields, --field-separator and --group cannot be used with %s",
                          settings->json ? "--json" : "--hierarchy");
    return !settings->separator || *settings->separator ||
           FAIL_USAGE(error, "--field-separator cannot be empty");
}

/* Chooses the sort keys and the columns. As in perf, a list of fields needs no further keys. */
static bool choose_columns(const struct report_settings *settings, struct report_options *layout,
                           struct error *error)
{
    struct sort_order *order = &layout->order;
    bool branches = settings->branches == CHOICE_YES;
    const char *default_order = settings->json ? "dso,symbol" : "comm,dso,symbol";
    if (!order->count && (!settings->fields || *settings->fields == '+'))
        sort_order_parse(branches ? "comm,dso_from,symbol_from,symbol_to" : default_order, order, error);
    if (settings->parent || settings->excludes_other)
        sort_order_add(order, SORT_PARENT);
    if (settings->fields && !report_fields_parse(settings->fields, layout, error))
        return false;
    order->mask |= branches || sort_order_needs_branches(order) ? 1u << SORT_KEY_COUNT : 0;
    order->admits = settings->excludes_other ? has_parent : NULL;
    return !sort_order_needs_branches(order) ||
           !(settings->hides_unnamed || sort_order_has(order, SORT_PARENT)) ||
           FAIL_USAGE(error,
                      "--parent and --hide-unresolved look at stacks, so they cannot be used with branches");
}

static bool choose_layout(const struct report_settings *settings, struct report_options *layout,
                          struct error *error)
{
    *layout = (struct report_options){.order = settings->order,
                                      .show_samples = settings->show_samples,
                                      .show_period = settings->show_period,
                                      .hierarchy = settings->hierarchy && !settings->json,
                                      .graph_style = settings->graph.style,
                                      .most_chains = settings->graph.most_chains,
                                      .graph_value = settings->graph.value,
                                      .shows_paths = settings->verbose,
                                      .separator = settings->separator,
                                      .joins_events = settings->joins_events,
                                      .has_perf_layout = conventions()->report_has_perf_layout,
                                      .is_quiet = settings->quiet};
    if ((settings->percent_limit && !parse_percent(&layout->percent_limit, settings->percent_limit, error)) ||
        !check_layout_options(settings, error) || !choose_columns(settings, layout, error))
        return false;
    bool branches = sort_order_needs_branches(&layout->order);
    if (layout->fields.count)
        layout->children = report_fields_have(&layout->fields, COLUMN_CHILDREN);
    else
        layout->children =
            settings->children ? settings->children == CHOICE_YES : !settings->json && !settings->hierarchy;
    /* A slice of time is a row of a table, unless its stacks are asked for. */
    bool lists_slices =
        layout->order.count == 1 && sort_order_has(&layout->order, SORT_TIME) && !settings->graph.given;
    layout->graphs = !lists_slices && !settings->graph.none && !branches;
    layout->callers_first =
        settings->inverted ||
        (settings->graph.callers_first ? settings->graph.callers_first == CHOICE_YES : layout->children);
    layout->graph_limit = settings->percent_limit ? layout->percent_limit : DEFAULT_GRAPH_LIMIT;
    if (settings->graph.has_limit)
        layout->graph_limit = settings->graph.limit;
    return true;
}

static int print(const struct report_settings *settings, const struct profile *profile,
                 const struct report_options *layout, const struct recording *recording, struct error *error)
{
    struct console console;
    console_open(&console, settings->json || wants_overview(settings) ? NO_PAGER : WITH_PAGER);
    if (settings->header)
        file_header_print(&recording->file, &console.sink);
    if (settings->json)
        report_to_json(profile, layout, &(struct json){.sink = &console.sink});
    else if (wants_overview(settings))
        report_print_overview(profile, &console.sink);
    else
        report_print(profile, layout, &console.sink);
    int status = console_close(&console, status_of_health(&profile->health), error);
    if (settings->quiet && !settings->json && status == EXIT_INCOMPLETE)
        console_print_health(&profile->health);
    return status;
}

/* As in perf, the parent is the first match in the direction of the call graphs. */
static bool regroup(const struct report_settings *settings, const struct report_options *layout,
                    struct profile *profile, struct error *error)
{
    struct regrouping how = {.takes_outermost = layout->callers_first,
                             .drops_unnamed = settings->hides_unnamed};
    if (!sort_order_has(&layout->order, SORT_PARENT)) {
        profile_regroup(profile, &how);
        return true;
    }
    regex_t pattern;
    if (regcomp(&pattern, settings->parent ?: DEFAULT_PARENT_PATTERN, REG_EXTENDED | REG_NOSUB) != 0)
        return FAIL_USAGE(error, "--parent %s: expected an extended regular expression", settings->parent);
    how.parent_pattern = &pattern;
    profile_regroup(profile, &how);
    regfree(&pattern);
    return true;
}

static bool load(struct report_settings *settings, struct report_options *layout, bool browses,
                 struct profile *profile, struct error *error)
{
    struct profile_options wanted = {.context_fields = sort_order_context_fields(&layout->order) |
                                                       (browses ? BY_COMM | BY_PID | BY_TID : 0),
                                     .branches = sort_order_needs_branches(&layout->order),
                                     .inline_leaves = sort_order_has(&layout->order, SORT_INLINE)};
    wanted.with_lines = settings->graph.by_line && layout->graphs && !settings->json;
    wanted.full_paths = settings->full_paths;
    bool needs_parents = wanted.context_fields & BY_PARENT,
         regroups = needs_parents || settings->hides_unnamed;
    wanted.context_fields &= ~(unsigned)BY_PARENT;
    wanted.with_timeline = (browses || wants_overview(settings)) && !regroups;
    wanted.time_slice = wanted.context_fields & BY_TIME ? settings->time_quantum ?: DEFAULT_TIME_QUANTUM : 0;
    wanted.needs_wall = wanted.context_fields & WALL_FIELDS;
    wanted.keeps_sources_of_wall = settings->json;
    wanted.wall_fields = browses || wants_overview(settings) ? THREAD_GROUP_FIELDS : 0;
    bool needs_callers = layout->graphs || settings->json || browses || needs_parents;
    wanted.leaf_only = !layout->children && !needs_callers;
    wanted.skips_stacks = wanted.no_inlines = wanted.leaf_only && !wanted.inline_leaves;
    /* If no key is about a function, each row's total is its own weight, and only health needs the stacks. */
    if (!needs_callers && sort_order_frame_detail(&layout->order, false) == FRAME_IGNORED &&
        !wants_overview(settings))
        wanted.leaf_only = wanted.no_inlines = true;
    settings->input.sort_keys = layout->fields.count ? layout->order.mask : settings->order.mask;
    settings->input.sort_keys |= wanted.with_lines ? 1 << SORT_SOURCE_LINE : 0;
    if (!input_load_profile(&settings->input, &settings->selection, wanted, SAME_FUNCTION, profile, error) ||
        (regroups && !regroup(settings, layout, profile, error)))
        return false;
    sort_order_fit(&layout->order, profile);
    if (settings->header && !*settings->input.kept)
        return FAIL_USAGE(error, "--header needs a recording, and this input is not one");
    if (!wanted.branches || !profile->health.samples || profile->tree.nodes.count > 1 ||
        !sample_filter_is_empty(&settings->selection.filter))
        return true;
    error_set(error, "the recording has no branch stacks");
    return REMEDY(error, "Record with -b, on a CPU that has LBR or the like.");
}

/* What is needed to load the browser's profile again, for a range of time. */
struct reloading {
    struct report_settings *settings;
    struct report_options *layout;
    struct profile *profile;
    struct code_source *code;
    struct sample_filter given; /* It has only the times of the command line's --time. */
    struct output time_text;
};

static const struct sample_filter *filter_of(const struct report_settings *settings)
{
    return sample_filter_is_empty(&settings->selection.filter) ? NULL : &settings->selection.filter;
}

static void select_time(void *context, const struct time_range *range)
{
    struct reloading *reloading = context;
    struct output *text = &reloading->time_text;
    text->size = 0;
    for (struct time_range part = {.last = range ? range->first : 0};
         range && sample_filter_next_part(&reloading->given, part.last, range->last, &part);) {
        output_time_range(text, part.first, part.last);
        output_char(text, ' ');
    }
    if (range && !text->size)
        output_time_range(text, range->first, range->last);
    reloading->settings->selection.filter.time_text =
        range ? output_string(text) : reloading->given.time_text;
    reloading->code->filter = filter_of(reloading->settings);
    profile_free(reloading->profile);
    /* This cannot fail: the same input was loaded before, and is still open. */
    load(reloading->settings, reloading->layout, true, reloading->profile, &(struct error){0});
}

static int browse(struct report_settings *settings, struct profile *profile, struct report_options *layout,
                  struct error *error)
{
    progress_end();
    if (!terminal_open(console_wants_colour(), error))
        return EXIT_FAILED;
    struct recording *recording = *settings->input.kept;
    struct code_source code = {0};
    if (recording)
        code = (struct code_source){.machine = recording->machine,
                                    .events = &recording->file.events,
                                    .recording = recording,
                                    .filter = filter_of(settings)};
    const struct sample_filter *filter = &settings->selection.filter;
    struct reloading reloading = {.settings = settings,
                                  .layout = layout,
                                  .profile = profile,
                                  .code = &code,
                                  .given.time_text = filter->time_text};
    vector_append(&reloading.given.times, filter->times.items, filter->times.count);
    CLEANUP(browser_free)
    struct browser browser = {.profile = profile,
                              .layout = *layout,
                              .code = recording ? &code : NULL,
                              .annotation_style = {.syntax = settings->syntax,
                                                   .labels_jumps = true,
                                                   .full_paths = settings->full_paths},
                              .select_time = select_time,
                              .context = &reloading,
                              .shows_callees = settings->children == CHOICE_YES,
                              .has_thread_summary = true,
                              .opens_with_summary = wants_overview(settings)};
    browser.layout.children = settings->children == CHOICE_YES;
    browser_run(&browser);
    terminal_close();
    settings->selection.filter.time_text = reloading.given.time_text;
    sample_filter_free(&reloading.given);
    output_free(&reloading.time_text);
    console_print_health(&profile->health);
    return status_of_health(&profile->health);
}

static int run(void *argument, char **operands, struct error *error)
{
    struct report_settings *settings = argument;
    if (settings->tasks || settings->locks)
        return show_tasks_or_locks(settings, error);
    if (settings->stats || settings->dump || settings->header_only)
        return summarise_file(settings, error);
    if (settings->header && (settings->json || settings->input.paths.count > 1))
        (void)FAIL_USAGE(error,
                         "--header needs a single input and text output; for JSON, use --header-only --json");
    bool browses = !settings->input.stdio && !settings->json && !settings->header && !shapes_text(settings) &&
                   console_is_interactive();
    CLEANUP(recording_release) struct recording *recording = NULL;
    settings->input.kept = browses || settings->header ? &recording : NULL;
    CLEANUP(file_unmap) struct bytes text = {0};
    settings->input.kept_text = browses ? &text : NULL;
    struct report_options layout;
    CLEANUP(profile_free) struct profile profile = {0};
    if (*error->message || !choose_layout(settings, &layout, error) ||
        !load(settings, &layout, browses, &profile, error))
        return failure_status(error);
    return browses && profile_used_events(&profile) ? browse(settings, &profile, &layout, error)
                                                    : print(settings, &profile, &layout, recording, error);
}

static void release(void *settings)
{
    selection_release(&((struct report_settings *)settings)->selection);
}

const struct command report_command = {.name = "report",
                                       .synopsis = "[-i FILE]... [OPTIONS]",
                                       .summary = "Show where the time went, as tables and call trees",
                                       .options = options,
                                       .settings_size = sizeof(SETTINGS),
                                       .operands = NO_OPERANDS,
                                       .run = run,
                                       .release = release};
