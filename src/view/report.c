#include "view/report.h"

#include "analysis/profile/outline.h"
#include "base/text.h"
#include "view/health_view.h"

enum {
    FEWEST_LINES_FOR_OUTLINE = 12,
    GRAPH_INDENT = 12,
    BRANCH_INDENT = 4,
    DEEPEST_INDENT = 160,
    PAGE_ROWS = 40,
    PAGE_COLUMNS = 120
};

static const struct column key_columns[SORT_KEY_COUNT] = {
    [SORT_COMM] = {"comm", "Command"},
    [SORT_PID] = {NULL, "Pid:Command"},
    [SORT_TID] = {NULL, "Tid:Command"},
    [SORT_TGID] = {NULL, "Tgid"},
    [SORT_CPU] = {"cpu", "CPU"},
    [SORT_DSO] = {NULL, "Shared Object"},
    [SORT_SYMBOL] = {NULL, "Symbol"},
    [SORT_INLINE] = {NULL, "Symbol"},
    [SORT_SOURCE_LINE] = {"srcline", "Source:Line"},
    [SORT_HOST] = {"host", "Host"},
    [SORT_DSO_FROM] = {"dso_from", "Source Shared Object"},
    [SORT_SYMBOL_FROM] = {"symbol_from", "Source Symbol"},
    [SORT_DSO_TO] = {"dso_to", "Target Shared Object"},
    [SORT_SYMBOL_TO] = {"symbol_to", "Target Symbol"},
    [SORT_MISPREDICT] = {"mispredicted", "Mispredicted"},
};

static void add_symbol(struct table *table, const struct frame *frame)
{
    size_t length = strlen(frame->name);
    char *text = arena_new(&table->texts, length + sizeof "[.]  (inlined)");
    stpcpy(mempcpy(stpcpy(text, frame->kernel ? "[k] " : "[.] "), frame->name, length),
           frame->inlined ? " (inlined)" : "");
    table_text(table, text);
}

static void add_key_cell(struct table *table, const struct row *row, enum sort_key key)
{
    const struct context *context = row->context;
    switch (key) {
    case SORT_COMM:
        return table_text(table, context->comm);
    case SORT_PID:
    case SORT_TID:
        return table_format(table, "%d:%s", context->tid, context->comm);
    case SORT_TGID:
        return table_signed(table, context->pid);
    case SORT_CPU:
        return context->cpu == NO_CPU ? table_empty(table) : table_signed(table, context->cpu);
    case SORT_DSO:
    case SORT_DSO_TO:
        return table_text(table, row->frame->dso);
    case SORT_SOURCE_LINE:
        return table_text(table, context->source_line);
    case SORT_HOST:
        return table_text(table, context->host);
    case SORT_DSO_FROM:
        return table_text(table, row->source_frame->dso);
    case SORT_SYMBOL_FROM:
        return table_text(table, row->source_frame->name);
    case SORT_SYMBOL_TO:
        return table_text(table, row->frame->name);
    case SORT_MISPREDICT:
        return table_bool(table, context->mispredicted);
    default:
        return add_symbol(table, row->frame);
    }
}

static void add_columns(struct table *table, const struct report_options *options, bool has_totals)
{
    bool leads_with_total = options->children && has_totals;
    table_column(table, NULL, leads_with_total ? "Children" : NULL);
    table_column(table, NULL, leads_with_total || options->total_after_self ? "Self" : "Overhead");
    table_column(table, NULL, options->total_after_self && has_totals ? "Total" : NULL);
    table_column(table, "self", options->show_samples ? "Samples" : NULL);
    table_column(table, "self_period", options->show_period ? "Period" : NULL);
    for (size_t i = 0; i < options->order.count; i++)
        vector_push(&table->columns, key_columns[options->order.keys[i]]);
}

static void add_row(struct table *table, const struct row *row, const struct report_options *options,
                    double whole)
{
    table_share(table, (double)row->total.period, whole);
    table_share(table, (double)row->self.period, whole);
    table_share(table, (double)row->total.period, whole);
    table_count(table, row->self.samples);
    table_count(table, row->self.period);
    for (size_t i = 0; i < options->order.count; i++)
        add_key_cell(table, row, options->order.keys[i]);
}

static const struct row *fill_table(struct table *table, const struct profile *profile,
                                    const struct rows *rows, uint32_t event,
                                    const struct report_options *options, size_t most, bool with_callers)
{
    const struct profile_event *about = &profile->events.items[event];
    add_columns(table, options, about->has_stacks && sort_order_allows_totals(&options->order));
    size_t count;
    const struct row *first = rows_of_event(rows, event, &count);
    for (size_t i = 0; i < MIN(count, most); i++) {
        struct weight weight = options->children ? first[i].total : first[i].self;
        if ((!weight.period && !weight.samples && !with_callers) ||
            percent_of((double)weight.period, (double)about->total.period) < options->percent_limit)
            break;
        add_row(table, &first[i], options, (double)about->total.period);
    }
    return first;
}

const struct row *report_table(struct table *table, const struct profile *profile, const struct rows *rows,
                               uint32_t event, const struct report_options *options, size_t most)
{
    return fill_table(table, profile, rows, event, options, most, false);
}

void report_describe_event(const struct profile_event *event, struct output *out)
{
    output_printable(out, event->name);
    if (event->weighs_time)
        output_format(out, ": %s", DURATION(event->total.period));
    else
        output_format(out, ": %s samples", GROUPED(event->total.samples));
    if (event->unit == UNIT_NANOSECONDS && !event->weighs_time)
        output_format(out, ", %s", DURATION(event->total.period));
    else if (event->total.period != event->total.samples)
        output_format(out, ", about %s events", GROUPED(event->total.period));
}

void report_frame_name(const struct frame *frame, struct output *out, size_t columns)
{
    static const char mark[] = " (inlined)";
    output_fitted(out, frame->name, frame->inlined ? subtract_saturating(columns, strlen(mark)) : columns);
    output_text(out, frame->inlined ? mark : "");
}

struct graph_printer {
    const struct profile *profile;
    const struct report_options *options;
    struct sink *sink;
    enum direction direction;
    double whole;
};

static bool reaches_limit(const struct graph_printer *printer, const struct bundle *bundle)
{
    return percent_of((double)bundle->weight.period, printer->whole) >= printer->options->graph_limit;
}

static void print_graph_value(const struct graph_printer *printer, const struct bundle *bundle, double above)
{
    const struct report_options *options = printer->options;
    struct output *out = &printer->sink->out;
    double share = percent_of((double)bundle->weight.period, options->relative ? above : printer->whole);
    sink_style(printer->sink, style_of_share(share));
    if (options->graph_value == VALUE_PERCENT)
        output_percent(out, share, 7);
    else
        output_decimal(out,
                       options->graph_value == VALUE_COUNT ? bundle->weight.samples : bundle->weight.period,
                       7, ' ');
    sink_style(printer->sink, STYLE_PLAIN);
}

/* A frame that takes all of the weight above it continues the line of frames; others branch off, indented. */
static void print_graph(const struct graph_printer *printer, bundles *level, uint64_t above, size_t indent,
                        bool is_first)
{
    struct output *out = &printer->sink->out;
    vector_each(start, level) {
        if (!reaches_limit(printer, start))
            break;
        bundles next = {0};
        for (const struct bundle *bundle = start;; bundle = next.items) {
            output_repeat(out, ' ', MIN(indent, DEEPEST_INDENT) + (bundle == start ? 0 : 7));
            if (bundle == start)
                print_graph_value(printer, bundle, (double)above);
            output_repeat(out, ' ', 2);
            report_frame_name(bundle->frame, out, SIZE_MAX);
            output_char(out, '\n');
            bundles after = {0};
            bundle_split(printer->profile, bundle, printer->direction, &after);
            bundles_free(&next);
            next = after;
            if (next.count != 1 || next.items[0].weight.period != start->weight.period)
                break;
        }
        sink_spill(printer->sink);
        print_graph(printer, &next, start->weight.period, indent + BRANCH_INDENT, false);
        bundles_free(&next);
    }
    if (is_first)
        output_char(out, '\n');
}

static void print_event(const struct profile *profile, const struct rows *rows, uint32_t event,
                        const struct report_options *options, struct sink *sink)
{
    const struct profile_event *about = &profile->events.items[event];
    output_text(&sink->out, "# ");
    report_describe_event(about, &sink->out);
    output_text(&sink->out, "\n#\n");
    AUTO_TABLE struct table table = {.heading_prefix = "# "};
    const struct row *row = report_table(&table, profile, rows, event, options, SIZE_MAX);
    table_measure(&table, 0);
    table_print_heading(&table, sink);
    struct graph_printer printer = {profile, options, sink, TO_CALLERS, (double)about->total.period};
    if (options->callers_first)
        printer.direction = options->children ? TO_CALLEES : TO_LEAF;
    for (size_t i = 0; i < table_rows(&table) && !sink->failure; i++, row++) {
        table_print_row(&table, i, sink);
        struct bundle whole_row = {.weight = options->children ? row->total : row->self};
        if (!options->graphs || !about->has_stacks || !reaches_limit(&printer, &whole_row))
            continue;
        CLEANUP(bundles_free) bundles first = {0};
        bundles_of_row(profile, rows, row, printer.direction, options->children, &first);
        print_graph(&printer, &first, whole_row.weight.period, GRAPH_INDENT - 7, true);
    }
    output_char(&sink->out, '\n');
}

static bool is_used(const struct profile_event *event)
{
    return event->total.samples || event->total.period;
}

static void print_ending(const struct profile *profile, struct sink *sink, const char *prefix)
{
    if (!profile_used_events(profile))
        sink_paragraph(sink, prefix,
                       profile->health.samples ? "No sample passes the filters."
                                               : "The recording has no samples.");
    health_print(&profile->health, sink, prefix);
}

void report_print(const struct profile *profile, const struct report_options *options, struct sink *sink)
{
    CLEANUP(rows_free) struct rows rows;
    rows_build(&rows, profile, &options->order, options->children);
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (is_used(&profile->events.items[event]))
            print_event(profile, &rows, event, options, sink);
    print_ending(profile, sink, "# ");
}

struct overview {
    const struct profile *profile;
    struct report_options options;
    struct rows rows;
    struct call_tree *folded; /* by event */
};

/* The rows are job 0, and each event's tree is one more. */
static void prepare_overview(void *context, unsigned worker, size_t job)
{
    struct overview *overview = context;
    const struct profile *profile = overview->profile;
    if (!job)
        rows_build(&overview->rows, profile, &overview->options.order, false);
    else if (is_used(&profile->events.items[job - 1]) && profile->events.items[job - 1].has_stacks)
        overview->folded[job - 1] = outline_fold_recursion(profile, (uint32_t)job - 1);
}

static void print_outline(const struct overview *overview, uint32_t event, size_t lines, size_t columns,
                          struct sink *sink)
{
    const struct profile *profile = overview->profile;
    AUTO_VECTOR outline shown = {0};
    outline_build(profile, &overview->folded[event], event, lines, &shown);
    sink_style(sink, STYLE_HEADING);
    output_text(&sink->out, "\n    Total  Call tree, with recursion folded");
    sink_style(sink, STYLE_PLAIN);
    output_char(&sink->out, '\n');
    vector_each(line, &shown) {
        double share =
            percent_of((double)line->weight.period, (double)profile->events.items[event].total.period);
        size_t indent = MIN(2 * (size_t)line->depth, columns / 2);
        sink_style(sink, style_of_share(share));
        if (line->frame)
            output_percent(&sink->out, share, 9);
        sink_style(sink, STYLE_PLAIN);
        output_repeat(&sink->out, ' ', (line->frame ? 2 : 11) + indent);
        output_text(&sink->out, line->opens_branch ? "+ " : "  ");
        if (line->frame)
            report_frame_name(line->frame, &sink->out, subtract_saturating(columns, 14 + indent));
        else
            output_format(&sink->out, "... %u more frames", line->skipped);
        output_char(&sink->out, '\n');
    }
}

static void print_event_overview(const struct overview *overview, uint32_t event, size_t lines,
                                 struct sink *sink)
{
    const struct profile *profile = overview->profile;
    const struct profile_event *about = &profile->events.items[event];
    size_t columns = sink->columns ?: PAGE_COLUMNS;
    bool with_outline = about->has_stacks && lines >= FEWEST_LINES_FOR_OUTLINE;
    sink_style(sink, STYLE_HEADING);
    report_describe_event(about, &sink->out);
    sink_style(sink, STYLE_PLAIN);
    output_text(&sink->out, "\n\n");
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

void report_print_overview(const struct profile *profile, struct sink *sink)
{
    AUTO_FREE struct call_tree *folded = memory_new(profile->events.count, sizeof *folded);
    struct overview overview = {profile, {.total_after_self = true}, .folded = folded};
    sort_order_parse(has_several_commands(profile) ? "comm,dso,symbol" : "dso,symbol",
                     &overview.options.order, &(struct error){0});
    size_t lines = subtract_saturating(sink->rows ?: PAGE_ROWS, 3 + profile->health.notes.count) /
                   MAX(profile_used_events(profile), 1);
    workers_run(lines >= FEWEST_LINES_FOR_OUTLINE ? 1 + profile->events.count : 1, prepare_overview,
                &overview);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (is_used(&profile->events.items[event]))
            print_event_overview(&overview, event, lines, sink);
        call_tree_free(&folded[event]);
    }
    if (overview.rows.list.count)
        sink_paragraph(sink, "",
                       "For all rows, add --no-children (with callers) or --children (with callees).");
    rows_free(&overview.rows);
    print_ending(profile, sink, "");
}

static void row_to_json(const struct row *row, const struct sort_order *order, struct json *json)
{
    bool by_symbol = sort_order_has(order, SORT_SYMBOL) || sort_order_has(order, SORT_INLINE) ||
                     sort_order_has(order, SORT_SYMBOL_TO);
    bool by_dso = by_symbol || sort_order_has(order, SORT_DSO) || sort_order_has(order, SORT_DSO_TO);
    unsigned fields = sort_order_context_fields(order);
    json_text(json, "symbol", by_symbol ? row->frame->name : NULL);
    json_text(json, "dso", by_dso ? row->frame->dso : NULL);
    json_number(json, "total", row->total.samples);
    json_number(json, "total_period", row->total.period);
    if (by_symbol) {
        json_text(json, "path", row->frame->path);
        json_bool(json, "inlined", row->frame->inlined);
    }
    if (fields & BY_PID)
        json_signed(json, "pid", row->context->pid);
    if (fields & BY_TID)
        json_signed(json, "tid", row->context->tid);
    if (fields & BY_TID && !sort_order_has(order, SORT_COMM))
        json_text(json, "comm", row->context->comm);
}

static void event_to_json(const struct profile *profile, const struct rows *rows, uint32_t event,
                          const struct report_options *options, struct json *json)
{
    const struct profile_event *about = &profile->events.items[event];
    AUTO_TABLE struct table table = {0};
    const struct row *first = fill_table(&table, profile, rows, event, options, SIZE_MAX, true);
    json_text(json, "name", about->name);
    json_number(json, "samples", about->total.samples);
    json_number(json, "period", about->total.period);
    json_open_array(json, "rows");
    for (size_t i = 0; i < table_rows(&table); i++) {
        json_open_object(json, NULL);
        row_to_json(&first[i], &options->order, json);
        table_row_to_json(&table, i, json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void members_to_json(const struct profile *profile, const struct rows *rows, uint32_t leader,
                            const struct report_options *options, struct json *json)
{
    bool any = false;
    for (uint32_t event = leader; event < profile->events.count; event++) {
        if (profile->events.items[event].read_with != (int32_t)leader)
            continue;
        if (!any)
            json_open_array(json, "members");
        any = true;
        json_open_object(json, NULL);
        event_to_json(profile, rows, event, options, json);
        json_close_object(json);
    }
    if (any)
        json_close_array(json);
}

void report_to_json(const struct profile *profile, const struct report_options *options, struct json *json)
{
    CLEANUP(rows_free) struct rows rows;
    rows_build(&rows, profile, &options->order, options->children);
    json_open_object(json, NULL);
    health_to_json(&profile->health, json);
    json_open_array(json, "events");
    for (uint32_t event = 0; event < profile->events.count; event++) {
        const struct profile_event *about = &profile->events.items[event];
        if (about->read_with >= 0 || (about->is_dummy && !is_used(about)))
            continue;
        json_open_object(json, NULL);
        event_to_json(profile, &rows, event, options, json);
        members_to_json(profile, &rows, event, options, json);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    json_end_line(json);
}
