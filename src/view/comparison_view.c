#include "view/comparison_view.h"

#include "view/health_view.h"
#include "view/report.h"

static void fill(struct table *table, const struct comparison *comparison,
                 const struct comparison_options *options)
{
    TABLE_COLUMNS(table, {"before_percent", "Before"}, {"after_percent", "After"}, {NULL, "Change"},
                  {NULL, "Verdict"}, {"dso", "Shared Object"}, {"before", NULL}, {"after", NULL},
                  {"change_points", NULL}, {"significant", NULL});
    table_column(table, "symbol", options->by_file ? NULL : "Symbol");
    vector_each(change, &comparison->changes) {
        double before = percent_of((double)change->before.period, (double)comparison->before.period);
        if (MAX(before, before + change->growth) < options->percent_limit)
            continue;
        table_share(table, (double)change->before.period, (double)comparison->before.period);
        table_share(table, (double)change->after.period, (double)comparison->after.period);
        table_format(table, "%+7.2f", change->growth);
        table_text(table, !change->significant ? "~ noise" : change->growth > 0 ? "grew" : "shrank");
        table_text(table, change->frame->dso);
        table_count(table, change->before.samples);
        table_count(table, change->after.samples);
        table_real(table, change->growth);
        table_bool(table, change->significant);
        table_text(table, options->by_file ? NULL : change->frame->name);
    }
}

/* Fills the table with the changes, and returns only the totals. */
static struct comparison compare(const struct profile *profile, uint32_t event,
                                 const struct comparison_options *options, struct table *table)
{
    struct comparison comparison = comparison_build(profile, event, options->by_file, options->by_total);
    fill(table, &comparison, options);
    vector_free(&comparison.changes);
    return comparison;
}

static void print_side(const char *label, struct profile_event event, struct weight total, struct sink *sink)
{
    event.total = total;
    output_text(&sink->out, label);
    report_describe_event(&event, &sink->out);
    output_char(&sink->out, '\n');
}

void comparison_print(const struct profile *profile, const struct comparison_options *options,
                      struct sink *sink)
{
    for (uint32_t event = 0; event < profile->events.count; event++) {
        AUTO_TABLE struct table table = {0};
        struct comparison comparison = compare(profile, event, options, &table);

        if (!comparison.before.period || !comparison.after.period)
            continue;
        print_side("Before  ", profile->events.items[event], comparison.before, sink);
        print_side("After   ", profile->events.items[event], comparison.after, sink);
        output_char(&sink->out, '\n');
        table_print(&table, sink, sink->columns);
        output_char(&sink->out, '\n');
    }
    sink_paragraph(sink, "",
                   "Shares are of each profile's own total, so one that grows makes the others shrink. "
                   "\"~ noise\": sampling alone could explain the change.");
    health_print(&profile->health, sink, "");
}

void comparison_to_json(const struct profile *profile, const struct comparison_options *options,
                        struct json *json)
{
    json_open_object(json, NULL);
    health_to_json(&profile->health, json);
    json_open_array(json, "events");
    for (uint32_t event = 0; event < profile->events.count; event++) {
        AUTO_TABLE struct table table = {0};
        struct comparison comparison = compare(profile, event, options, &table);

        json_open_object(json, NULL);
        json_text(json, "name", profile->events.items[event].name);
        json_number(json, "before", comparison.before.samples);
        json_number(json, "after", comparison.after.samples);
        table_to_json(&table, json, "rows");
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
    json_end_line(json);
}
