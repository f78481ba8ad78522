/* Writes the page of `flame` and `diff`. page/profile draws it, and its model/data.js describes the data. */
#include "view/export/exports.h"

#include "analysis/waits/wait_site.h"
#include "base/text.h"
#include "view/export/html_data.h"
#include "view/export/html_panels.h"
#include "view/page/packed.h"
#include "view/page/page.h"

#include <page_profile_script.h>

/* A frame's flags. page/profile/model/data.js has the same values. */
enum {
    INLINED = 1 << 0,
    KERNEL = 1 << 1,
    UNNAMED = 1 << 2,
    RUNNABLE = 1 << 3,
    BLOCKED = 1 << 4,
    ESTIMATE = 1 << 5,
    WAIT_WRAPPER = 1 << 6,
    UNSEEN = 1 << 7,
    CUT = 1 << 8,
    MANAGED = 1 << 9,
    CANCELLATION_HELPER = 1 << 10,
};

static unsigned flags_of(const struct frame *frame, bool has_wall)
{
    return (frame->inlined ? INLINED : 0) | (frame->kernel ? KERNEL : 0) |
           (frame->unnamed || frame->unseen ? UNNAMED : 0) | (frame->unseen ? UNSEEN : 0) |
           (frame_state(frame) == STATE_RUNNABLE ? RUNNABLE : 0) |
           (frame_state(frame) == STATE_BLOCKED ? BLOCKED : 0) | (frame->is_estimate ? ESTIMATE : 0) |
           (has_wall && frame_is_wait_wrapper(frame) ? WAIT_WRAPPER : 0) | (frame->is_cut ? CUT : 0) |
           (frame->is_managed ? MANAGED : 0) |
           (has_wall && frame_is_cancellation_helper(frame) ? CANCELLATION_HELPER : 0);
}

static void add_frames(const struct profile *profile, const text_list *commands, struct json *json)
{
    bool has_wall = false;
    vector_each(event, &profile->events)
        has_wall |= event->is_wall;
    AUTO_MAP struct map files = {0};
    json_open_array(json, "names");
    vector_each(frame, &profile->frames)
        json_text(json, NULL, frame->name);
    json_close_array(json);
    json_texts(json, "commands", commands);
    json_open_array(json, "files");
    vector_each(frame, &profile->frames) {
        struct map_entry *file = map_put(&files, (uintptr_t)frame->dso, 0);
        if (!file->value)
            json_text(json, NULL, frame->dso);
        file->value = file->value ?: files.count;
    }
    json_close_array(json);
    packed_open(json, "details");
    vector_each(frame, &profile->frames) {
        packed_add(json, map_get(&files, (uintptr_t)frame->dso, 0) - 1);
        packed_add(json, flags_of(frame, has_wall));
    }
    packed_close(json);
}

/* The page's script computes the rows, because they depend on the chosen threads and time range. */
static void describe_page_columns(enum weight_unit measure, struct json *json)
{
    static const struct column amounts[] = {
        [UNIT_EVENTS] = {.key = "amount", .title = "Events", .on_page = CELL_COUNT},
        [UNIT_NANOSECONDS] = {.key = "amount", .title = "Time", .on_page = CELL_DURATION},
        [UNIT_SAMPLES] = {.key = "amount", .title = "Samples", .on_page = CELL_COUNT}};
    const struct column total = {.key = "total", .title = "Total", .on_page = CELL_PERCENT};
    const struct column symbol = {
        .key = "symbol", .title = sort_keys[SORT_SYMBOL].title, .on_page = CELL_TEXT};
    AUTO_TABLE struct table functions = {0}, neighbours = {0};
    TABLE_COLUMNS(&functions, {.key = "self", .title = "Self", .on_page = CELL_PERCENT}, total,
                  amounts[measure], symbol,
                  {.key = "dso", .title = sort_keys[SORT_DSO].title, .on_page = CELL_TEXT});
    page_describe_table(json, "function_columns", &functions);
    TABLE_COLUMNS(&neighbours, total, symbol);
    page_describe_table(json, "neighbour_columns", &neighbours);
}

/* Wall time has no samples of its own, but its running part comes from those of another event. */
static double interval_of(const struct profile *profile, const struct profile_event *event)
{
    double interval = event->unit == UNIT_NANOSECONDS ? event->sample_period : (double)event->sample_interval;
    vector_each(source, &profile->events)
        if (event->is_wall && source->is_hidden)
            interval = MAX(interval, (double)source->sample_interval);
    return interval;
}

static void add_event(const struct profile *profile, const struct profile_event *event, struct json *json)
{
    static const char *const measures[] = {
        [UNIT_EVENTS] = "events", [UNIT_NANOSECONDS] = "ns", [UNIT_SAMPLES] = "samples"};
    json_open_object(json, NULL);
    json_text(json, "name", event->name);
    json_bool(json, "is_wall", event->is_wall);
    json_bool(json, "is_clock", event->unit == UNIT_NANOSECONDS);
    json_text(json, "measure", measures[profile_event_measure(event)]);
    json_bool(json, "counts_missed_samples",
              event->has_late_samples && profile_event_measure(event) == UNIT_SAMPLES);
    json_real(json, "interval_ns", interval_of(profile, event));
    describe_page_columns(profile_event_measure(event), json);
    json_close_object(json);
}

void export_html(const struct export_request *request, struct sink *sink)
{
    struct profile *profile = request->profile;
    struct json json = page_begin(sink, request->title, &profile->health);
    json_open_array(&json, "events");
    vector_each(event, &profile->events)
        add_event(profile, event, &json);
    json_close_array(&json);
    if (request->comparison)
        html_add_comparison(request->comparison, &json);
    CLEANUP(text_list_free) text_list commands = {0};
    html_add_stacks(profile, &commands, &json);
    if (request->panels)
        html_add_panels(request->panels, profile, &json);
    add_frames(profile, &commands, &json);
    page_end(&json, page_profile_script);
}
