#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/export_formats.h"
#include "view/comparison_view.h"

struct diff_settings {
    struct input_settings input;
    struct selection_settings selection;
    const char *output, *sort, *percent_limit;
    bool json, children;
};

#define SETTINGS struct diff_settings
static const struct option_spec options[] = {
    OPTIONS_OF(input, input_options),
    OPTION(TEXT, "output", 'o', output, "FILE", "Draw a differential flame graph instead, as .html or .svg"),
    OPTION(TEXT, "sort", 's', sort, "KEY", "Compare by symbol (the default) or by dso"),
    OPTION(FLAG, "children", 0, children, NULL, "Compare time with callees"),
    OPTION(TEXT, "percent-limit", 0, percent_limit, "PERCENT",
           "Leave out rows below this share in both (default: 0.1; JSON: 0)"),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION(TEXTS, "comms", 'C', selection.filter.comms, "LIST", "Only samples of these commands"),
    OPTION(NUMBERS, "cpu", 0, selection.filter.cpus, "LIST", "Only samples on these CPUs"),
    OPTIONS_OF(selection, filter_options),
    OPTIONS_OF(selection, stack_options),
    {0},
};

static bool check(struct diff_settings *settings, char **operands, struct comparison_options *comparison,
                  struct error *error)
{
    text_list *paths = &settings->input.paths;
    for (; *operands; operands++)
        vector_push(paths, text_copy(*operands));
    if (!paths->count)
        text_split("perf.data.old perf.data", " ", paths);
    if (paths->count != 2)
        return FAIL_USAGE(error, "diff compares two profiles: the earlier, then the later");
    if (settings->output && (settings->json || settings->children || settings->percent_limit))
        return FAIL_USAGE(error,
                          "-o draws a flame graph; --json, --children and --percent-limit are for the table");
    if (settings->sort && !text_equal(settings->sort, "dso") && !text_after("symbol", settings->sort))
        return FAIL_USAGE(error, "--sort: diff compares by symbol or by dso, not by \"%s\"", settings->sort);
    *comparison = (struct comparison_options){settings->sort && text_equal(settings->sort, "dso"),
                                              settings->children, settings->json ? 0 : 0.1};
    return !settings->percent_limit ||
           parse_percent(&comparison->percent_limit, settings->percent_limit, error);
}

static bool have_an_event_in_common(const struct profile *profile, struct error *error)
{
    AUTO_FREE unsigned *sides = memory_new(profile->events.count, sizeof *sides);
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        if ((sides[context->event] |= context_is_before(context) ? 1 : 2) == 3)
            return true;
    }
    return FAIL(error, "the two profiles have no samples of any one event to compare");
}

static int run(void *argument, char **operands, struct error *error)
{
    struct diff_settings *settings = argument;
    struct comparison_options comparison;
    const struct export_format *drawing =
        settings->output ? export_format_of_drawing(settings->output, error) : NULL;
    if (*error->message || !check(settings, operands, &comparison, error))
        return failure_status(error);
    settings->input.takes_text = true;
    settings->input.hosts = (const char *const[]){BEFORE, AFTER};
    struct profile_options wanted = {BY_HOST, .by_name = settings->output};
    wanted.leaf_only = wanted.no_inlines = !settings->output && !settings->children;
    wanted.skips_stacks = wanted.leaf_only && !settings->json;
    /* Two builds often differ in their files' and commands' names, so functions match by their own names
     * alone. */
    CLEANUP(profile_free) struct profile profile;
    if (!input_load_profile(&settings->input, &settings->selection, wanted,
                            comparison.by_file ? SAME_NAME_AND_FILE : SAME_NAME, &profile, error) ||
        !have_an_event_in_common(&profile, error))
        return failure_status(error);
    if (drawing) {
        AUTO_FREE char *title =
            text_format("%s against %s", settings->input.paths.items[1], settings->input.paths.items[0]);
        return export_write(drawing, (struct export_request){&profile, title, true}, settings->output, error);
    }
    struct console console;
    console_open(&console, settings->json ? NO_PAGER : WITH_PAGER);
    if (settings->json)
        comparison_to_json(&profile, &comparison, &(struct json){&console.sink});
    else
        comparison_print(&profile, &comparison, &console.sink);
    return console_close(&console, status_of_health(&profile.health), error);
}

static void release(void *settings)
{
    selection_release(&((struct diff_settings *)settings)->selection);
}

const struct command diff_command = {"diff",
                                     "[OPTIONS] [BEFORE AFTER]",
                                     "Show what grew and what shrank between two profiles",
                                     options,
                                     sizeof(SETTINGS),
                                     SOME_OPERANDS,
                                     run,
                                     release};
