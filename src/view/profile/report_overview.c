/* The default report: one screen with the hottest functions and an outline of the call tree. */
#include "view/profile/report.h"

#include "analysis/profile/outline.h"
#include "base/text.h"
#include "base/workers.h"
#include "view/profile/timeline_strip.h"

/*
 * With fewer lines than this for an event, only its table is shown. The value was chosen by judgement, not
 * measured.
 */
enum { FEWEST_LINES_FOR_OUTLINE = 12 };
/*
 * A single event gets this many, which leave room for two large branches, even if its notes then overflow the
 * screen.
 */
enum { FEWEST_LINES_FOR_ONLY_EVENT = 18 };
/* The size to fill if the output is not a terminal. */
enum { PAGE_ROWS = 40, PAGE_COLUMNS = 120 };

struct overview {
    const struct profile *profile;
    struct report_options options;
    struct rows rows;
    struct call_tree *folded; /* For each event, its call tree with recursion folded. */
};

/* Runs on several threads. Job 0 builds the rows, and job N folds the call tree of event N - 1. */
static void prepare_overview(void *context, unsigned worker, size_t job)
{
    struct overview *overview = context;
    const struct profile *profile = overview->profile;
    if (!job)
        rows_build(&overview->rows, profile, &overview->options.order, false);
    else if (profile_event_is_used(&profile->events.items[job - 1]) &&
             profile->events.items[job - 1].has_stacks && !profile->events.items[job - 1].is_wall)
        overview->folded[job - 1] = outline_fold_recursion(profile, (uint32_t)job - 1);
}

static void print_outline(const struct overview *overview, uint32_t event, size_t lines, size_t columns,
                          struct sink *sink)
{
    const struct profile *profile = overview->profile;
    CLEANUP(outline_free) struct outline shown;
    outline_build(profile, &overview->folded[event], event, lines, &shown);
    sink_style(sink, STYLE_HEADING);
    output_format(&sink->out, "\n    Total  Call tree, with recursion folded and without branches under %u%%",
                  shown.cut_off);
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
    vector_each(line, &shown.lines) {
        double share =
            percent_of((double)line->weight.period, (double)profile->events.items[event].total.period);
        size_t indent = MIN(2 * (size_t)line->depth, columns / 2);
        sink_style(sink, style_of_share(share));
        output_percent(&sink->out, share, 9);
        sink_style(sink, STYLE_PLAIN);
        output_repeat(&sink->out, ' ', 2 + indent);
        output_text(&sink->out, line->opens_branch ? "+ " : "  ");
        AUTO_FREE char *way = line->skipped
                                  ? text_format(" (via %u frame%s)", line->skipped, PLURAL(line->skipped))
                                  : text_copy("");
        report_frame_name(line->frame, &sink->out, subtract_saturating(columns, 14 + indent + strlen(way)));
        sink_style(sink, STYLE_DIM);
        output_text(&sink->out, way);
        sink_style(sink, STYLE_PLAIN);
        output_char(&sink->out, '\n');
    }
}

static void print_event_overview(const struct overview *overview, uint32_t event, size_t lines,
                                 struct sink *sink)
{
    const struct profile *profile = overview->profile;
    const struct profile_event *about = &profile->events.items[event];
    size_t columns = sink->columns ?: PAGE_COLUMNS;
    if (about->is_wall) {
        report_print_wall(profile, event, subtract_saturating(lines, 1), columns, sink);
        timeline_print(profile, event, columns, sink);
        return;
    }
    bool with_outline = about->has_stacks && lines >= FEWEST_LINES_FOR_OUTLINE;
    sink_style(sink, STYLE_HEADING);
    report_describe_event(about, &sink->out);
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
    lines = subtract_saturating(lines, timeline_print(profile, event, columns, sink));
    output_char(&sink->out, '\n');
    /* Headings and blank lines take some of the lines. Two fifths of the rest go to the table. */
    lines = subtract_saturating(lines, with_outline ? 6 : 4);
    AUTO_TABLE struct table table = {0};
    report_table(&table, profile, &overview->rows, event, &overview->options,
                 MAX(with_outline ? lines * 2 / 5 : lines, 3));
    table_print(&table, sink, columns - 1);
    if (with_outline)
        print_outline(overview, event, subtract_saturating(lines, table_rows(&table)), columns, sink);
    output_char(&sink->out, '\n');
}

static bool has_several_commands(const struct profile *profile)
{
    vector_each(context, &profile->contexts)
        if (context->comm != profile->contexts.items[0].comm)
            return true;
    return false;
}

static void print_ending(const struct profile *profile, struct sink *sink)
{
    if (profile_used_events(profile))
        sink_paragraph(sink, "",
                       "For all rows, add --no-children (with callers) or --children (with callees).");
    report_print_ending(profile, sink, "");
}

/* What is left of the screen by the ending, as it wraps, and by the shell's next prompt. */
static size_t lines_for_each_event(const struct profile *profile, const struct sink *sink)
{
    struct sink trial = {.descriptor = -1, .columns = sink->columns};
    print_ending(profile, &trial);
    size_t taken = output_count_lines(&trial.out) + 1, events = profile_used_events(profile);
    output_free(&trial.out);
    size_t lines = subtract_saturating(sink->rows ?: PAGE_ROWS, taken);
    return events > 1 ? lines / events : MAX(lines, FEWEST_LINES_FOR_ONLY_EVENT);
}

void report_print_overview(const struct profile *profile, struct sink *sink)
{
    AUTO_FREE struct call_tree *folded = memory_new(profile->events.count, sizeof *folded);
    struct overview overview = {.profile = profile, .options = {.total_after_self = true}, .folded = folded};
    sort_order_parse(has_several_commands(profile) ? "comm,dso,symbol" : "dso,symbol",
                     &overview.options.order, &(struct error){0});
    sort_order_fit(&overview.options.order, profile);
    size_t lines = lines_for_each_event(profile, sink);
    workers_run(lines >= FEWEST_LINES_FOR_OUTLINE ? 1 + profile->events.count : 1, prepare_overview,
                &overview);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (profile_event_is_used(&profile->events.items[event]))
            print_event_overview(&overview, event, lines, sink);
        call_tree_free(&folded[event]);
    }
    rows_free(&overview.rows);
    print_ending(profile, sink);
}
