/*
 * Writes what the page of `diff` needs besides the stacks: the totals in the words of the text, and how to
 * tell a change from noise. page/profile/model/comparison.js uses it.
 */
#include "view/export/html_data.h"
#include "view/profile/comparison_view.h"

static void add_verdicts(const struct profile *profile, const struct comparison *comparison, const char *key,
                         struct json *json)
{
    json_open_object(json, key);
    json_open_array(json, "significant");
    vector_each(change, &comparison->changes)
        if (change->significant)
            json_number(json, NULL, (uint64_t)(change->frame - profile->frames.items));
    json_close_array(json);
    json_open_array(json, "noise");
    for (size_t i = 0; i < NOISE_LEVELS; i++) {
        json_open_object(json, NULL);
        json_real(json, "cost", comparison->noise[i].cost);
        json_real(json, "margin", comparison->noise[i].margin);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void add_event(const struct comparison_report *report, const struct comparison *by_self,
                      const struct comparison *by_total, struct json *json)
{
    AUTO_OUTPUT struct output totals = {0};
    comparison_describe_totals(by_self, report->options->basis, &totals);
    json_open_object(json, NULL);
    json_text(json, "totals", output_string(&totals));
    if (comparison_has_both_sides(by_self)) {
        json_text(json, "unit", comparison_unit(by_self, report->options->basis));
        json_bool(json, "is_time", by_self->sides[SIDE_BEFORE].is_time);
        json_bool(json, "is_significant", by_self->total.significant);
        json_open_array(json, "cost_per_weight");
        for (enum side side = 0; side < SIDE_COUNT; side++)
            json_real(json, NULL, by_self->total.costs[side] / (double)by_self->total.weights[side].period);
        json_close_array(json);
        add_verdicts(report->profile, by_self, "self", json);
        add_verdicts(report->profile, by_total, "total", json);
    }
    json_close_object(json);
}

void html_add_comparison(const struct comparison_report *report, struct json *json)
{
    struct comparison_options with_callees = *report->options;
    with_callees.with_callees = true;
    CLEANUP(comparisons_free) comparison_list by_total = comparisons_build(report->profile, &with_callees);
    AUTO_OUTPUT struct output method = {0};
    comparison_describe_method(report, &method);
    json_open_object(json, "comparison");
    json_text(json, "method", output_string(&method));
    json_bool(json, "is_share", report->options->basis == BASIS_SHARE);
    json_bool(json, "by_file", report->options->by_file);
    json_open_array(json, "events");
    for (size_t i = 0; i < by_total.count; i++)
        add_event(report, &report->comparisons->items[i], &by_total.items[i], json);
    json_close_array(json);
    json_close_object(json);
}
