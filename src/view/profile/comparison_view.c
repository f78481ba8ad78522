#include "view/profile/comparison_view.h"

#include "base/text.h"
#include "view/output/health_view.h"
#include "view/output/table.h"

#include <math.h>

static const struct {
    const char *key, *description;
} bases[] = {
    [BASIS_TOTAL] = {.key = "total", .description = "total cost"},
    [BASIS_PER_SECOND] = {.key = "per_second", .description = "cost per second"},
    [BASIS_SHARE] = {.key = "share", .description = "shares"},
};

const char *basis_describe(enum basis basis)
{
    return bases[basis].description;
}

static double share_of(const struct comparison *comparison, const struct change *change, enum side side)
{
    return percent_of((double)change->weights[side].period, (double)comparison->total.weights[side].period);
}

static bool is_shown(const struct comparison_report *report, const struct comparison *comparison,
                     const struct change *change)
{
    return MAX(share_of(comparison, change, SIDE_BEFORE), share_of(comparison, change, SIDE_AFTER)) >=
           report->options->percent_limit;
}

static const char *verdict_of(const struct change *change)
{
    if (!change->significant)
        return "~ noise";
    return change->difference.value > 0 ? "grew" : "shrank";
}

/* Appends a count. It can have a fraction, because it may be a mean or a rate, or come from folded text. */
static void output_count(struct output *out, double count)
{
    enum { SMALLEST_WITHOUT_FRACTION = 1000 };
    if (count < SMALLEST_WITHOUT_FRACTION)
        output_format(out, "%.4g", count);
    else if (count < (double)INT64_MAX)
        output_text(out, GROUPED((uint64_t)llround(count)));
    else
        output_format(out, "%.0f", count);
}

/* Appends a cell to the text table. With `is_change`, the cost is a difference and gets a sign. */
static void add_cost(struct table *table, const struct comparison *comparison, enum basis basis, double cost,
                     bool is_change)
{
    AUTO_OUTPUT struct output text = {0};
    if (is_change)
        output_char(&text, cost < 0 ? '-' : '+');
    if (basis == BASIS_SHARE)
        output_format(&text, "%.2f%s", 100 * fabs(cost), is_change ? "" : "%");
    else if (comparison->sides[SIDE_BEFORE].is_time)
        output_format(&text, "%.1f", fabs(cost) / MILLISECOND);
    else
        output_count(&text, fabs(cost));
    table_figure(table, output_string(&text));
}

const char *comparison_unit(const struct comparison *comparison, enum basis basis)
{
    if (basis != BASIS_SHARE && comparison->sides[SIDE_BEFORE].is_time)
        return basis == BASIS_TOTAL ? " ms" : " ms/s";
    return basis == BASIS_PER_SECOND ? "/s" : "";
}

static void print_rows(const struct comparison_report *report, const struct comparison *comparison,
                       struct sink *sink)
{
    enum basis basis = report->options->basis;
    const char *unit = comparison_unit(comparison, basis);
    AUTO_FREE char *before = text_format("Before%s", unit);
    AUTO_FREE char *after = text_format("After%s", unit);
    AUTO_FREE char *difference = text_format("Change%s", unit);
    bool has_files = !comparison->sides[SIDE_BEFORE].is_folded_text || report->options->by_file;
    AUTO_TABLE struct table table = {0};
    TABLE_COLUMNS(&table, {.title = before}, {.title = after}, {.title = difference},
                  {.title = basis == BASIS_SHARE ? NULL : "Change"}, {.title = "Verdict"},
                  {.title = has_files ? "Shared Object" : NULL},
                  {.title = report->options->by_file ? NULL : "Symbol"});
    vector_each(change, &comparison->changes) {
        if (!is_shown(report, comparison, change))
            continue;
        add_cost(&table, comparison, basis, change->costs[SIDE_BEFORE], false);
        add_cost(&table, comparison, basis, change->costs[SIDE_AFTER], false);
        add_cost(&table, comparison, basis, change->difference.value, true);
        AUTO_FREE char *relative =
            text_format("%+.0f%%", percent_of(change->difference.value, change->costs[SIDE_BEFORE]));
        table_figure(&table, change->costs[SIDE_BEFORE] > 0 ? relative : "new");
        table_text(&table, verdict_of(change));
        table_text(&table, change->frame->dso);
        table_text(&table, change->frame->name);
    }
    table_print(&table, sink, sink->columns);
}

static void output_cost(struct output *out, const struct compared_side *side, double cost)
{
    if (side->is_time)
        output_duration(out, cost);
    else
        output_count(out, cost);
}

/* Prints a line such as "Before  cpu-clock: 1.20 s in 1.31 s elapsed (1,200 samples)". */
static void print_side(const struct comparison *comparison, enum basis basis, enum side which,
                       struct output *out)
{
    const struct compared_side *side = &comparison->sides[which];
    uint64_t samples = comparison->total.weights[which].samples;
    output_text(out, which == SIDE_BEFORE ? "Before  " : "After   ");
    output_printable(out, side->is_folded_text ? "folded counts" : comparison->event->name);
    output_text(out, ": ");
    output_cost(out, side, side->mean_cost);
    if (side->mean_elapsed > 0)
        output_format(out, " in %s elapsed", DURATION(side->mean_elapsed));
    if (basis == BASIS_PER_SECOND) {
        output_text(out, ", or ");
        output_cost(out, side, comparison->total.costs[which]);
        output_text(out, " per second");
    }
    if (side->runs > 1)
        output_format(out, "; mean of %zu runs", side->runs);
    if (side->runs > 1 && basis != BASIS_SHARE)
        output_format(out, ", standard deviation %.1f%%",
                      percent_of(side->deviation, comparison->total.costs[which]));
    if (!side->is_folded_text && !comparison->event->weighs_time && !comparison->event->is_wall)
        output_format(out, " (%s sample%s)", GROUPED(samples), PLURAL(samples));
    output_char(out, '\n');
}

static double margin_of_total(const struct comparison *comparison)
{
    return comparison_percent(comparison,
                              difference_margin(&comparison->total.difference, TOTAL_SIGNIFICANCE));
}

void comparison_describe_totals(const struct comparison *comparison, enum basis basis, struct output *out)
{
    const struct weight *weights = comparison->total.weights;
    if (!comparison_has_both_sides(comparison)) {
        if (weights[SIDE_BEFORE].period || weights[SIDE_AFTER].period)
            output_format(out, "%s is not compared, because only the %s side has samples of it.",
                          comparison->event->name, weights[SIDE_BEFORE].period ? "earlier" : "later");
        return;
    }
    print_side(comparison, basis, SIDE_BEFORE, out);
    print_side(comparison, basis, SIDE_AFTER, out);
    if (basis != BASIS_SHARE)
        output_format(out, "Change  %+.1f%% +/- %.1f%% in %s: %s\n",
                      comparison_percent(comparison, comparison->total.difference.value),
                      margin_of_total(comparison), basis_describe(basis), verdict_of(&comparison->total));
}

static void print_event(const struct comparison_report *report, const struct comparison *comparison,
                        struct sink *sink)
{
    AUTO_OUTPUT struct output totals = {0};
    comparison_describe_totals(comparison, report->options->basis, &totals);
    if (!comparison_has_both_sides(comparison))
        return sink_paragraph(sink, "", output_string(&totals));
    output_format(&sink->out, "%s\n", output_string(&totals));
    print_rows(report, comparison, sink);
}

void comparison_describe_method(const struct comparison_report *report, struct output *out)
{
    const struct profile *profile = report->profile;
    const struct profile_run *partial = comparison_find_run(profile, false);
    if (report->options->basis == BASIS_SHARE)
        output_text(out, "Shares are of each side's own total, so one that grows makes the others shrink. ");
    else if (partial && report->options->basis == BASIS_PER_SECOND)
        output_format(out,
                      "Costs are per second, because %s does not cover a command from its start to its exit. "
                      "That cannot show whether less work was done in each second. If all runs did the same "
                      "work, give --total. ",
                      partial->name);
    else if (partial)
        output_text(out, "Totals are compared, which is right if all runs did the same work. If they did "
                         "not, give --shares. ");
    if (profile->runs.count > SIDE_COUNT)
        output_text(
            out, "\"~ noise\" means that sampling and the spread between the runs could explain the change.");
    else
        output_format(out,
                      "\"~ noise\" means that sampling and an assumed %g%% of variation from run to run "
                      "could explain the change. "
                      "To measure that variation, give several runs with --before and --after.",
                      ASSUMED_VARIATION_PERCENT);
}

void comparison_print(const struct comparison_report *report, struct sink *sink)
{
    vector_each(comparison, report->comparisons) {
        if (!comparison->event->total.period)
            continue;
        print_event(report, comparison, sink);
        output_char(&sink->out, '\n');
    }
    AUTO_OUTPUT struct output method = {0};
    comparison_describe_method(report, &method);
    sink_paragraph(sink, "", output_string(&method));
    health_print(&report->profile->health, sink, "");
}

/* Times are whole nanoseconds in JSON. */
static void add_json_cost(struct table *table, const struct compared_side *side, double cost)
{
    if (side->is_time && cost < (double)INT64_MAX)
        table_count(table, (uint64_t)llround(cost));
    else
        table_real(table, cost);
}

/* The keys that an event's total and its rows have in common. */
static void add_json_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "before"}, {.key = "after"}, {.key = "before_cost"}, {.key = "after_cost"},
                  {.key = "change_percent"}, {.key = "significant"});
}

static void add_json_cells(struct table *table, const struct comparison *comparison,
                           const struct change *change, enum basis basis)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        table_count(table, change->weights[side].samples);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct compared_side *described = &comparison->sides[side];
        double for_a_run = described->mean_cost * share_of(comparison, change, side) / 100;
        if (comparison_has_both_sides(comparison))
            add_json_cost(table, described, basis == BASIS_SHARE ? for_a_run : change->costs[side]);
        else
            table_empty(table);
    }
    table_share(table, change->difference.value, comparison->total.costs[SIDE_BEFORE]);
    table_bool(table, change->significant);
}

static void rows_to_json(const struct comparison_report *report, const struct comparison *comparison,
                         struct json *json)
{
    AUTO_TABLE struct table table = {0};
    TABLE_COLUMNS(&table, {.key = "symbol"}, {.key = "dso"}, {.key = "before_percent"},
                  {.key = "after_percent"}, {.key = "change_points"});
    add_json_columns(&table);
    vector_each(change, &comparison->changes) {
        if (!is_shown(report, comparison, change))
            continue;
        double before = share_of(comparison, change, SIDE_BEFORE),
               after = share_of(comparison, change, SIDE_AFTER);
        table_text(&table, report->options->by_file ? NULL : change->frame->name);
        table_text(&table, change->frame->dso);
        table_real(&table, before);
        table_real(&table, after);
        table_real(&table, after - before);
        add_json_cells(&table, comparison, change, report->options->basis);
    }
    table_to_json(&table, json, "rows");
}

static void event_to_json(const struct comparison_report *report, const struct comparison *comparison,
                          struct json *json)
{
    const struct compared_side *before = &comparison->sides[SIDE_BEFORE],
                               *after = &comparison->sides[SIDE_AFTER];
    bool has_margin = comparison_has_both_sides(comparison) && report->options->basis != BASIS_SHARE;
    AUTO_TABLE struct table total = {0};
    add_json_columns(&total);
    add_json_cells(&total, comparison, &comparison->total, report->options->basis);
    json_open_object(json, NULL);
    json_text(json, "name", comparison->event->name);
    json_text(json, "unit", before->is_time && after->is_time ? "ns" : "count");
    table_row_to_json(&total, 0, json);
    json_real(json, "margin_percent", has_margin ? margin_of_total(comparison) : NAN);
    rows_to_json(report, comparison, json);
    json_close_object(json);
}

static void runs_to_json(const struct profile *profile, struct json *json)
{
    AUTO_TABLE struct table table = {0};
    TABLE_COLUMNS(&table, {.key = "path"}, {.key = "side"}, {.key = "elapsed_ns"}, {.key = "ran_to_end"});
    vector_each(run, &profile->runs) {
        table_text(&table, run->name);
        table_text(&table, run->side == SIDE_BEFORE ? "before" : "after");
        table_nonzero(&table, run->elapsed_time);
        table_bool(&table, run->ran_to_end);
    }
    table_to_json(&table, json, "runs");
}

static void gate_to_json(const struct gate *gate, struct json *json)
{
    static const char *const verdicts[] = {
        [GATE_PASSED] = "passed", [GATE_UNDECIDED] = "undecided", [GATE_FAILED] = "failed"};
    json_open_object(json, "gate");
    json_text(json, "verdict", verdicts[gate->verdict]);
    json_real(json, "limit_percent", gate->limit_percent);
    json_text(json, "reason", gate->reason);
    json_close_object(json);
}

void comparison_to_json(const struct comparison_report *report, struct json *json)
{
    json_open_object(json, NULL);
    health_to_json(&report->profile->health, json);
    json_text(json, "basis", bases[report->options->basis].key);
    runs_to_json(report->profile, json);
    if (report->gate)
        gate_to_json(report->gate, json);
    json_open_array(json, "events");
    vector_each(comparison, report->comparisons)
        if (!comparison->event->is_hidden || comparison->event->total.period)
            event_to_json(report, comparison, json);
    json_close_array(json);
    json_close_object(json);
    json_end_line(json);
}
