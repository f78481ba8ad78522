/* perfglass diff: what grew and what shrank between two sets of runs, and the gate of --fail-above. */
#include "analysis/comparison/comparison_drawing.h"
#include "analysis/comparison/comparison_folded.h"
#include "analysis/comparison/comparison_names.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/export_formats.h"
#include "cli/output_checks.h"
#include "view/profile/comparison_view.h"

#include <math.h>

/*
 * Rows below this percentage on both sides are left out of the text. The value was chosen by judgement, not
 * measured.
 */
#define DEFAULT_PERCENT_LIMIT 0.1

struct growth_limit {
    bool given;
    double percent;
};

struct diff_settings {
    struct input_settings input;
    struct selection_settings selection;
    text_list before, after;
    struct growth_limit fail_above;
    const char *output, *sort, *percent_limit;
    bool json, children, total, per_second, shares;
};

static bool parse_growth_limit(void *member, const char *value, struct error *error)
{
    struct growth_limit *limit = member;
    char *end;
    *limit = (struct growth_limit){.given = true, .percent = strtod(value, &end)};
    return (end > value && (!*end || text_equal(end, "%")) && isfinite(limit->percent) &&
            limit->percent >= 0) ||
           FAIL_USAGE(error, "--fail-above %s: expected a percentage such as 5 or 2.5", value);
}

#define SETTINGS struct diff_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(FILES, "before", 0, before, "FILE...",
           "The earlier runs; with several, their variation is measured"),
    OPTION(FILES, "after", 0, after, "FILE...", "The later runs"),
    OPTION(FLAG, "total", 0, total, NULL,
           "Compare total cost (the default for commands that ran to their end)"),
    OPTION(FLAG, "per-second", 0, per_second, NULL,
           "Compare cost per second (the default for other recordings)"),
    OPTION(FLAG, "shares", 0, shares, NULL, "Compare each row's share of its side's total"),
    OPTION(CUSTOM, "fail-above", 0, fail_above, "PERCENT",
           "Exit with 1 if the cost grew significantly by more than this, or if evidence is lacking",
           parse_growth_limit),
    OPTION(TEXT, "output", 'o', output, "FILE", "Draw a differential flame graph instead, as .html or .svg"),
    OPTION(TEXT, "sort", 's', sort, "KEY", "Compare by symbol (the default) or by dso"),
    OPTION(FLAG, "children", 0, children, NULL, "Include the cost of each function's callees"),
    OPTION(TEXT, "percent-limit", 0, percent_limit, "PERCENT",
           "Leave out rows below this share on both sides (default: 0.1; JSON: 0)"),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION(TEXTS, "comms", 'C', selection.filter.comms, "LIST", "Only samples of these commands"),
    OPTION(NUMBERS, "cpu", 0, selection.filter.cpus, "LIST", "Only samples on these CPUs"),
    OPTIONS_OF(selection, event_options),
    OPTIONS_OF(selection, idle_options),
    OPTIONS_OF(selection, filter_options),
    OPTIONS_OF(selection, stack_options),
    {0},
};

static void add_paths(text_list *paths, const text_list *more)
{
    vector_each(path, more)
        vector_push(paths, text_copy(*path));
}

/* A file that is named twice would pass for two runs that agree exactly. */
static bool check_distinct(const text_list *paths, struct error *error)
{
    AUTO_MAP struct map seen = {0};
    vector_each(path, paths) {
        struct stat status;
        if (stat(*path, &status) == 0 && map_put(&seen, status.st_dev, status.st_ino)->value++)
            return FAIL_USAGE(error, "%s is given twice for one side; each file must be a run of its own",
                              *path);
    }
    return true;
}

/* Puts all inputs into `settings->input`, the earlier side first. */
static bool gather_inputs(struct diff_settings *settings, char **operands, struct error *error)
{
    struct input_settings *input = &settings->input;
    for (; *operands; operands++)
        vector_push(&input->paths, text_copy(*operands));
    if (settings->before.count || settings->after.count) {
        if (!settings->before.count || !settings->after.count || input->paths.count)
            return FAIL_USAGE(error,
                              "--before and --after go together, and every input must follow one of them");
        add_paths(&input->paths, &settings->before);
        add_paths(&input->paths, &settings->after);
        input->before_count = settings->before.count;
        return check_distinct(&settings->before, error) && check_distinct(&settings->after, error);
    }
    input->before_count = 1;
    if (!input->paths.count)
        text_split("perf.data.old perf.data", " ", &input->paths);
    if (input->paths.count == SIDE_COUNT)
        return true;
    (void)FAIL_USAGE(error, "diff compares two profiles: the earlier, then the later");
    return REMEDY(error, "For several runs on each side, write --before FILE... --after FILE...");
}

static bool choose_options(const struct diff_settings *settings, struct comparison_options *chosen,
                           struct error *error)
{
    if (settings->output && (settings->json || settings->children || settings->percent_limit))
        return FAIL_USAGE(error,
                          "-o draws a flame graph; --json, --children and --percent-limit are for the table");
    if (settings->sort && !text_equal(settings->sort, "dso") && !text_after("symbol", settings->sort))
        return FAIL_USAGE(error, "--sort: diff compares by symbol or by dso, not by \"%s\"", settings->sort);
    if (settings->total + settings->per_second + settings->shares > 1)
        return FAIL_USAGE(error, "give only one of --total, --per-second and --shares");
    if (settings->shares && settings->fail_above.given)
        return FAIL_USAGE(error, "--fail-above judges the whole cost, which --shares does not compare");
    *chosen = (struct comparison_options){.basis = BASIS_AUTOMATIC,
                                          .by_file = settings->sort && text_equal(settings->sort, "dso"),
                                          .with_callees = settings->children,
                                          .percent_limit = settings->json ? 0 : DEFAULT_PERCENT_LIMIT};
    if (settings->total)
        chosen->basis = BASIS_TOTAL;
    else if (settings->per_second)
        chosen->basis = BASIS_PER_SECOND;
    else if (settings->shares)
        chosen->basis = BASIS_SHARE;
    return !settings->percent_limit || parse_percent(&chosen->percent_limit, settings->percent_limit, error);
}

static bool can_read_again(const text_list *paths)
{
    vector_each(path, paths) {
        struct stat status;
        if (text_equal(*path, "-") || stat(*path, &status) != 0 ||
            !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
            return false;
    }
    return true;
}

/* Inlined frames are slow to find, so they are loaded only once it is clear that folded text needs them. */
static bool align_with_folded_text(struct diff_settings *settings, struct profile_options wanted,
                                   struct profile *profile, struct error *error)
{
    if (!can_read_again(&settings->input.paths)) {
        health_add_note(&profile->health,
                        "The commands and inlined functions in folded text may seem to have changed, because "
                        "an input is a pipe. Save it to a file, so that they can be matched.");
        return true;
    }
    profile_free(profile);
    wanted.no_inlines = wanted.skips_stacks = false;
    if (!input_load_profile(&settings->input, &settings->selection, wanted, SAME_NAME_AND_INLINING, profile,
                            error))
        return false;
    comparison_align_folded(profile);
    if (wanted.by_name)
        profile_order_by_name(profile);
    else
        profile_finish(profile);
    return true;
}

static bool load(struct diff_settings *settings, struct comparison_options *chosen, struct profile *profile,
                 struct error *error)
{
    settings->input.sort_keys = chosen->by_file ? 1 << SORT_DSO : 0;
    struct profile_options wanted = {.by_name = settings->output, .compares_runs = true};
    wanted.leaf_only = wanted.no_inlines = !settings->output && !settings->children;
    wanted.skips_stacks = wanted.leaf_only && !settings->json;
    /* Two builds often differ in the names of their files and commands, so functions match by name alone. */
    enum frame_identity identity = chosen->by_file ? SAME_NAME_AND_FILE : SAME_NAME;
    /*
     * A graph has inlined frames, and must still give their cost to the functions that the table gives it to.
     */
    if (settings->output && !chosen->by_file)
        identity = SAME_NAME_AND_INLINING;
    if (!input_load_profile(&settings->input, &settings->selection, wanted, identity, profile, error) ||
        (comparison_mixes_folded(profile) && !align_with_folded_text(settings, wanted, profile, error)) ||
        !comparison_prepare(profile, &chosen->basis, error))
        return false;
    if (!chosen->by_file)
        comparison_merge_unnamed(profile);
    else if (settings->output)
        comparison_collapse_files(profile);
    return !settings->fail_above.given || chosen->basis != BASIS_SHARE ||
           FAIL(error, "--fail-above cannot judge folded text, or text without periods, against an input of "
                       "another kind, because its counts have no unit");
}

static char *describe_side(const struct profile *profile, size_t first, size_t count)
{
    const char *name = profile->runs.items[first].name;
    return count > 1 ? text_format("%s and %zu more", name, count - 1) : text_copy(name);
}

static int draw(const struct export_format *format, struct profile *profile,
                const struct comparison_report *report, const struct diff_settings *settings,
                struct error *error)
{
    comparison_drop_lone_events(profile, report->comparisons);
    const struct comparison *comparison = &report->comparisons->items[profile_first_used_event(profile)];
    const struct compared_side *before = &comparison->sides[SIDE_BEFORE],
                               *after = &comparison->sides[SIDE_AFTER];
    enum basis basis = report->options->basis;
    AUTO_FREE char *earlier = describe_side(profile, 0, before->runs);
    AUTO_FREE char *later = describe_side(profile, before->runs, after->runs);
    AUTO_FREE char *sides = text_format("%s against %s, by %s", later, earlier, basis_describe(basis));
    AUTO_FREE char *title = selection_title(&settings->selection, sides);
    struct export_request request = {.profile = profile, .title = title, .comparison = report};
    return export_write(format, request, settings->output, error);
}

static int print(const struct comparison_report *report, bool as_json, struct error *error)
{
    struct console console;
    console_open(&console, as_json ? NO_PAGER : WITH_PAGER);
    if (as_json)
        comparison_to_json(report, &(struct json){.sink = &console.sink});
    else
        comparison_print(report, &console.sink);
    return console_close(&console, status_of_health(&report->profile->health), error);
}

/* Announces the verdict, and returns the exit status. `status` is that of the comparison itself. */
static int apply_gate(const struct gate *gate, int status)
{
    static const char *const verdicts[] = {[GATE_PASSED] = "passed",
                                           [GATE_UNDECIDED] = "cannot pass without evidence",
                                           [GATE_FAILED] = "failed"};
    console_remark("--fail-above %s. %s", verdicts[gate->verdict], gate->reason);
    return gate->verdict == GATE_PASSED || status != EXIT_DONE ? status : EXIT_FAILED;
}

static int run(void *argument, char **operands, struct error *error)
{
    struct diff_settings *settings = argument;
    struct comparison_options chosen;
    const struct export_format *drawing =
        settings->output ? export_format_of_drawing(settings->output, error) : NULL;
    if (*error->message || !gather_inputs(settings, operands, error) ||
        !choose_options(settings, &chosen, error) ||
        !output_check(settings->output, &settings->input, NULL, error))
        return failure_status(error);
    bool basis_was_chosen = chosen.basis != BASIS_AUTOMATIC;
    CLEANUP(profile_free) struct profile profile;
    if (!load(settings, &chosen, &profile, error))
        return failure_status(error);
    CLEANUP(comparisons_free) comparison_list comparisons = comparisons_build(&profile, &chosen);
    struct comparison_report report = {.profile = &profile, .options = &chosen, .comparisons = &comparisons};
    CLEANUP(gate_free) struct gate gate = {0};
    if (settings->fail_above.given) {
        gate = gate_decide(&profile, &comparisons, settings->fail_above.percent, basis_was_chosen);
        report.gate = &gate;
    }
    int status =
        drawing ? draw(drawing, &profile, &report, settings, error) : print(&report, settings->json, error);
    return report.gate ? apply_gate(&gate, status) : status;
}

static void release(void *settings)
{
    selection_release(&((struct diff_settings *)settings)->selection);
}

const struct command diff_command = {.name = "diff",
                                     .synopsis = "[OPTIONS] [BEFORE AFTER]",
                                     .summary = "Show what grew and what shrank between two profiles",
                                     .options = options,
                                     .settings_size = sizeof(SETTINGS),
                                     .operands = SOME_OPERANDS,
                                     .run = run,
                                     .release = release};
