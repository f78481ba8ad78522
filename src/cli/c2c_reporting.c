#include "cli/c2c_reporting.h"

#include "base/text.h"
#include "cli/console.h"
#include "view/sharing/sharing_view.h"

/*
 * Naming a line's members takes time, so the browser and the page get only the worst. The value was chosen by
 * judgement, not measured.
 */
enum { MOST_BROWSED_LINES = 200 };

static bool parse_coalesce(void *member, const char *text, struct error *error)
{
    static const char *const names[] = {"pid", "tid", "iaddr", "dso"}; /* in the order of enum site_field */
    CLEANUP(text_list_free) text_list fields = {0};
    unsigned *chosen = member;
    text_split(text, ",", &fields);
    *chosen = 0;
    vector_each(field, &fields) {
        int index = TEXT_INDEX(*field, names);
        if (index < 0)
            return FAIL_USAGE(error, "--coalesce %s: expected pid, tid, iaddr or dso", *field);
        *chosen |= 1U << index;
    }
    return *chosen || FAIL_USAGE(error, "--coalesce needs some of pid, tid, iaddr and dso");
}

static bool parse_display(void *member, const char *text, struct error *error)
{
    static const char *const names[] = {"tot", "lcl", "rmt", "peer"};
    static const uint32_t bits[] = {0, COUNT_BIT(LOCAL_HITM), COUNT_BIT(REMOTE_HITM), COUNT_BIT(PEER)};
    int index = TEXT_INDEX(text, names);
    *(uint32_t *)member = bits[MAX(index, 0)];
    return index >= 0 || FAIL_USAGE(error, "--display %s: expected tot, lcl, rmt or peer", text);
}

/* The rest of perf's value chooses between styles of a tree, and we list whole stacks. */
static bool parse_call_graph_style(void *member, const char *text, struct error *error)
{
    *(enum callers_choice *)member = text && text_after(text, "none") ? CALLERS_HIDDEN : CALLERS_WANTED;
    return true;
}

#define COALESCE_HELP                                                                                        \
    "List each line's accesses, merged unless they differ in these of pid, tid, iaddr and dso"
#define DISPLAY_HELP "Find and rank lines by these HITMs: tot (the default), lcl, rmt or peer"

#define SETTINGS struct c2c_view_settings
static const struct option_spec form_options[] = {
    OPTION(FLAG, "full", 0, full, NULL, "Print every table and every contended cache line"),
    OPTION(FLAG, "stats", 0, stats, NULL, "Print only the totals"),
    OPTION(FLAG, "types", 0, types, NULL, "Rank all sampled structs and members by cost, contended or not"),
    OPTION(FLAG, "json", 0, json, NULL, "Print one JSON object"),
    OPTION(TEXT, "html", 0, html, "FILE", "Write the report as a self-contained HTML page"),
    {0},
};

const struct option_spec c2c_view_options[] = {
    {.type = OPTION_GROUP, .group = form_options},
    OPTION(CUSTOM, "coalesce", 0, coalesces, "FIELDS", COALESCE_HELP, parse_coalesce),
    OPTION(CUSTOM, "display", 0, contended_bits, "TYPE", DISPLAY_HELP, parse_display),
    {0},
};

const struct option_spec c2c_report_options[] = {
    {.type = OPTION_GROUP, .group = form_options},
    OPTION(CUSTOM, "coalesce", 'c', coalesces, "FIELDS", COALESCE_HELP, parse_coalesce),
    OPTION(CUSTOM, "display", 'd', contended_bits, "TYPE", DISPLAY_HELP, parse_display),
    OPTION(CUSTOM, "call-graph", 'g', callers, "[STYLE]",
           "As in perf; recorded callers are shown unless the style is none", parse_call_graph_style),
    OPTION_ALWAYS("node-info", 'N', "As in perf; --full always shows the nodes"),
    OPTION_ALWAYS("full-symbols", 0, "As in perf; --full never shortens a symbol"),
    OPTION_ALWAYS("show-all", 0, "As in perf; --full always shows all lines"),
    {0},
};

bool c2c_check_view(const struct c2c_view_settings *view, struct error *error)
{
    if (view->html && (view->json || view->stats))
        return FAIL_USAGE(error, "--html cannot be combined with --json or --stats");
    return !view->stats || !(view->full || view->types) ||
           FAIL_USAGE(error, "--stats cannot be combined with --full or --types");
}

static int print(const struct sharing *sharing, const struct c2c_view_settings *view, const char *path,
                 struct error *error)
{
    struct console console;
    AUTO_FREE char *title = text_format("Cache line contention in %s", text_base_name(path));
    if (!view->html)
        console_open(&console, !view->json && (view->full || view->types) ? WITH_PAGER : NO_PAGER);
    else if (!console_open_file(&console, view->html, error))
        return EXIT_FAILED;
    if (view->html)
        sharing_write_page(sharing, title, &console.sink);
    else if (view->json)
        sharing_to_json(sharing, &(struct json){.sink = &console.sink});
    else if (view->full)
        sharing_print_full(sharing, &console.sink);
    else if (view->stats)
        sharing_print_totals(sharing, &console.sink);
    else if (!view->types)
        sharing_print_verdict(sharing, &console.sink);
    if (view->types && !view->json && !view->html)
        sharing_print_types(sharing, &console.sink);
    return console_close(&console, status_of_health(&sharing->health), error);
}

static size_t count_wanted_lines(const struct c2c_view_settings *view, bool is_whole, bool browses)
{
    if (is_whole)
        return SIZE_MAX;
    if (browses || view->html)
        return MOST_BROWSED_LINES;
    return view->stats || view->types ? 0 : VERDICT_LINES;
}

int c2c_report(const struct c2c_view_settings *view, const struct input_settings *input, const char *path,
               struct error *error)
{
    bool is_whole = view->full || (view->json && !view->stats);
    bool browses =
        !is_whole && !view->stats && !view->types && !view->html && !input->stdio && console_is_interactive();
    CLEANUP(recording_release)
    struct recording *recording = input_open_recording(input, path, error);
    if (!recording)
        return failure_status(error);
    struct sharing_options wanted = {.most_lines = count_wanted_lines(view, is_whole, browses),
                                     .with_latencies = is_whole || browses,
                                     .with_types = view->types || view->html || browses,
                                     .without_callers = view->callers == CALLERS_HIDDEN,
                                     .coalesces = view->coalesces,
                                     .contended_bits = view->contended_bits};
    CLEANUP(sharing_free) struct sharing sharing;
    if (!sharing_analyse(&sharing, recording, &wanted, error))
        return failure_status(error);
    if (view->callers == CALLERS_WANTED && !sharing.has_stacks)
        console_remark("This recording has no call stacks. Record with: perfglass c2c record -g");
    if (!browses || !sharing.lines.count)
        return print(&sharing, view, path, error);
    progress_end();
    return sharing_browse(&sharing, console_wants_colour(), error) ? status_of_health(&sharing.health)
                                                                   : EXIT_FAILED;
}
