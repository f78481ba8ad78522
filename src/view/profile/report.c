#include "view/profile/report.h"

#include "analysis/profile/call_graph.h"
#include "base/text.h"
#include "view/output/health_view.h"

enum { LEVEL_INDENT = 2 };

static void add_symbol(struct table *table, const struct frame *frame)
{
    size_t length = strlen(frame->name);
    char *text = arena_new(&table->texts, length + sizeof "[.]  (inlined)");
    stpcpy(mempcpy(stpcpy(text, frame->kernel ? "[k] " : "[.] "), frame->name, length),
           frame->inlined ? " (inlined)" : "");
    table_text(table, text);
}

static void add_time(struct table *table, uint64_t time)
{
    AUTO_OUTPUT struct output text = {0};
    output_seconds(&text, time, 0, 6);
    table_figure(table, output_string(&text));
}

static void add_key_cell(struct table *table, const struct row *row, const struct sort_key_description *key,
                         const struct report_options *options)
{
    const struct context *context = row->context;
    switch (key->value) {
    case KEY_IS_TEXT:
        return table_text(table, context_text_at(context, key->offset));
    case KEY_IS_NUMBER:
        return table_signed(table, context_number_at(context, key->offset));
    case KEY_IS_FLAG:
        return table_bool(table, context_number_at(context, key->offset));
    case KEY_IS_CPU:
        return context->cpu == NO_CPU ? table_empty(table) : table_signed(table, context->cpu);
    case KEY_IS_THREAD:
        return table_format(table, "%d:%s", context->tid, context->comm ?: "");
    case KEY_IS_TIME:
        return add_time(table, context_time(context));
    case KEY_IS_DSO:
        return table_text(table, options->shows_paths ? row_frame(row, key)->path : row_frame(row, key)->dso);
    case KEY_IS_FUNCTION:
        return table_text(table, row_frame(row, key)->name);
    case KEY_IS_MARKED_FUNCTION:
        return add_symbol(table, row_frame(row, key));
    }
}

/* One column holds the keys of all levels, under a title such as "Shared Object / Symbol". */
static void add_hierarchy_column(struct table *table, const struct sort_order *order)
{
    AUTO_OUTPUT struct output title = {0};
    for (size_t i = 0; i < order->count; i++)
        output_format(&title, "%s%s", i ? " / " : "", sort_keys[order->keys[i]].title);
    table_column(table, NULL, arena_text(&table->texts, title.data, title.size));
}

/* In the order of `enum report_column`. */
static void add_columns(struct table *table, const struct report_options *options, bool has_totals,
                        bool has_estimates)
{
    bool leads_with_total = options->children && has_totals;
    table_column(table, NULL, leads_with_total ? "Children" : NULL);
    table_column(table, NULL, leads_with_total || options->total_after_self ? "Self" : "Overhead");
    table_column(table, NULL, options->total_after_self && has_totals ? "Total" : NULL);
    table_column(table, NULL, has_estimates ? "Estimated" : NULL);
    table_column(table, "self", options->show_samples ? "Samples" : NULL);
    table_column(table, "self_period", options->show_period ? "Period" : NULL);
    if (options->hierarchy)
        return add_hierarchy_column(table, &options->order);
    for (size_t i = 0; i < options->order.count; i++) {
        const struct sort_key_description *key = &sort_keys[options->order.keys[i]];
        table_column(table, key->json_key, key->title);
    }
}

static void add_row(struct table *table, const struct row *row, const struct report_options *options,
                    double whole)
{
    table_share(table, (double)row->total.period, whole);
    table_share(table, (double)row->self.period, whole);
    table_share(table, (double)row->total.period, whole);
    /* This is the part of the first column's share that is estimated. */
    uint64_t estimated = options->children ? row->estimated_total : row->estimated_self;
    table_share(table, (double)estimated, estimated ? whole : 0);
    table_count(table, row->self.samples);
    table_count(table, row->self.period);
    if (options->hierarchy) {
        size_t level = options->order.count - 1 - row->keys_below;
        add_key_cell(table, row, &sort_keys[options->order.keys[level]], options);
        table_indent_last(table, level * LEVEL_INDENT);
        return;
    }
    for (size_t i = 0; i < options->order.count; i++)
        add_key_cell(table, row, &sort_keys[options->order.keys[i]], options);
}

void report_build_rows(struct rows *rows, const struct profile *profile, const struct report_options *options)
{
    rows_build(rows, profile, &options->order, options->children);
    if (options->hierarchy)
        rows_make_hierarchy(rows, profile, &options->order, options->children);
    /* Only in a list that is ordered by weight can the table simply end at the first light row. */
    if ((options->hierarchy || options->order.is_chronological) &&
        (options->percent_limit > 0 || !options->keeps_callers))
        rows_drop_light(rows, profile, options->percent_limit, options->children);
}

const struct row *report_table(struct table *table, const struct profile *profile, const struct rows *rows,
                               uint32_t event, const struct report_options *options, size_t most)
{
    const struct profile_event *about = &profile->events.items[event];
    size_t count;
    const struct row *first = rows_of_event(rows, event, &count);
    bool has_estimates = false;
    for (size_t i = 0; about->is_wall && i < count; i++)
        has_estimates |= first[i].estimated_total != 0;
    add_columns(table, options, about->has_stacks && sort_order_allows_totals(&options->order),
                has_estimates);
    for (size_t i = 0; i < MIN(count, most); i++) {
        struct weight weight = options->children ? first[i].total : first[i].self;
        if ((!weight.period && !weight.samples && !options->keeps_callers) ||
            percent_of((double)weight.period, (double)about->total.period) < options->percent_limit)
            break;
        add_row(table, &first[i], options, (double)about->total.period);
    }
    return first;
}

void report_describe_event(const struct profile_event *event, struct output *out)
{
    output_printable(out, event->name);
    if (event->weighs_time || event->is_wall || (event->unit_name && event->unit == UNIT_NANOSECONDS))
        return output_format(out, ": %s", DURATION(event->total.period));
    if (event->unit_name) {
        output_format(out, ": %s ", GROUPED(event->total.period));
        return output_printable(out, text_equal(event->unit_name, "count") ? "in all" : event->unit_name);
    }
    output_format(out, ": %s sample%s", GROUPED(event->total.samples), PLURAL(event->total.samples));
    if (event->unit == UNIT_NANOSECONDS)
        output_format(out, ", %s", DURATION(event->total.period));
    else if (event->total.period != event->total.samples)
        output_format(out, ", about %s event%s", GROUPED(event->total.period), PLURAL(event->total.period));
}

void report_frame_name(const struct frame *frame, struct output *out, size_t columns)
{
    static const char mark[] = " (inlined)";
    output_fitted(out, frame->name, frame->inlined ? subtract_saturating(columns, strlen(mark)) : columns);
    if (frame->file) {
        output_char(out, ' ');
        output_printable(out, frame->file);
        output_format(out, ":%u", frame->line);
    }
    output_text(out, frame->inlined ? mark : "");
}

void report_print_ending(const struct profile *profile, struct sink *sink, const char *prefix)
{
    if (!profile_used_events(profile))
        sink_paragraph(sink, prefix,
                       profile->health.samples ? "No sample passes the filters."
                                               : "The recording has no samples.");
    health_print(&profile->health, sink, prefix);
}
