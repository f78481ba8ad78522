/* A profile as JSON, for `report --json` and `top --json`. */
#include "view/profile/report.h"

#include "view/output/health_view.h"

static void row_to_json(const struct row *row, const struct sort_order *order, struct json *json)
{
    enum frame_detail detail = sort_order_frame_detail(order, false);
    bool by_symbol = detail == FRAME_BY_FUNCTION, by_dso = detail != FRAME_IGNORED;
    unsigned fields = sort_order_context_fields(order);
    json_text(json, "symbol", by_symbol ? row->frame->name : NULL);
    json_text(json, "dso", by_dso ? row->frame->dso : NULL);
    json_number(json, "total", row->total.samples);
    json_number(json, "total_period", row->total.period);
    if (by_symbol) {
        json_text(json, "path", row->frame->path);
        json_bool(json, "inlined", row->frame->inlined);
    }
    if (fields & BY_TIME)
        json_number(json, "time_ns", context_time(row->context));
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
    const struct row *first = report_table(&table, profile, rows, event, options, SIZE_MAX);
    json_text(json, "name", about->name);
    json_text(json, "unit", about->unit == UNIT_NANOSECONDS ? "ns" : "count");
    json_number(json, "samples", about->total.samples);
    json_number(json, "period", about->total.period);
    json_open_array(json, "rows");
    for (size_t i = 0; i < table_rows(&table); i++) {
        json_open_object(json, NULL);
        row_to_json(&first[i], &options->order, json);
        if (about->is_wall) {
            json_number(json, "estimated_self_period", first[i].estimated_self);
            json_number(json, "estimated_total_period", first[i].estimated_total);
        }
        table_row_to_json(&table, i, json);
        json_close_object(json);
    }
    json_close_array(json);
}

/* Writes the events that were read together with the leader's samples, if there are any. */
static void members_to_json(const struct profile *profile, const struct rows *rows, uint32_t leader,
                            const struct report_options *options, struct json *json)
{
    bool any = false;
    for (uint32_t event = leader; event < profile->events.count; event++) {
        if (profile->events.items[event].read_with != (int32_t)leader ||
            profile->events.items[event].is_hidden)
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
    struct report_options all = *options;
    all.keeps_callers = true;
    options = &all;
    report_build_rows(&rows, profile, options);
    json_open_object(json, NULL);
    health_to_json(&profile->health, json);
    json_open_array(json, "events");
    for (uint32_t event = 0; event < profile->events.count; event++) {
        const struct profile_event *about = &profile->events.items[event];
        if (about->read_with >= 0 || ((about->is_dummy || about->is_hidden) && !profile_event_is_used(about)))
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
