/* Writes the HTML page of `jitter`, which page/jitter.js draws. */
#include "view/jitter/jitter_view.h"

#include "base/histogram.h"
#include "view/jitter/jitter_tables.h"
#include "view/page/page.h"

#include <page_jitter_script.h>

/*
 * With more than MOST_POINTS gaps, the plot is divided into a grid, and each cell keeps one gap for each CPU
 * and cause. The grid has about as many columns as a screen has pixels, and 2^LENGTH_BITS rows for each power
 * of two. These values are choices, not measurements.
 */
enum { MOST_POINTS = 50000, TIME_STEPS = 1500, LENGTH_BITS = 3 };

/* Writes a gap as an array: its start, length, CPU, tid and stack, then the cause and length of each of its
 * parts. */
static void point_to_json(const struct jitter *jitter, const struct gap *gap, struct json *json)
{
    json_open_array(json, NULL);
    json_number(json, NULL, gap->time - jitter->first_time);
    json_number(json, NULL, gap->ns);
    json_number(json, NULL, gap->cpu);
    json_signed(json, NULL, gap->tid);
    json_number(json, NULL, gap->stack);
    for (size_t i = 0; i < gap->part_count; i++) {
        json_number(json, NULL, gap->parts[i].cause);
        json_number(json, NULL, gap->parts[i].ns);
    }
    json_close_array(json);
}

/* Writes each frame of these stacks as an array: its number, its caller's number and its names. */
static void frames_to_json(const struct gap_stacks *stacks, const u32_vector *used, struct json *json)
{
    AUTO_MAP struct map written = {0};
    json_open_array(json, "frames");
    vector_each(stack, used) {
        for (uint32_t number = *stack; number && !map_put(&written, number, 0)->value++;) {
            struct gap_frame frame = gap_stacks_frame(stacks, number);
            json_open_array(json, NULL);
            json_number(json, NULL, number);
            json_number(json, NULL, frame.caller);
            for (uint32_t i = 0; i < frame.name_count; i++)
                json_text(json, NULL, stacks->names.items[frame.first_name + i]);
            json_close_array(json);
            number = frame.caller;
        }
        sink_spill(json->sink);
    }
    json_close_array(json);
}

static void points_to_json(const struct jitter *jitter, const struct gap_list *gaps, struct json *json)
{
    AUTO_MAP struct map drawn = {0};
    AUTO_VECTOR u32_vector stacks = {0};
    uint64_t steps = MAX(TIME_STEPS / MAX(jitter->cpus.count / 2, 1), 100);
    uint64_t step = (jitter->last_time - jitter->first_time) / steps + 1;
    json_open_array(json, "points");
    for (size_t i = 0; i < gaps->order.count; i++) {
        struct gap gap = gap_list_at(gaps, i);
        uint64_t spot = (gap.time - jitter->first_time) / step << 32 | histogram_bin(gap.ns, LENGTH_BITS);
        if (gaps->order.count <= MOST_POINTS ||
            !map_put(&drawn, spot, (uint64_t)gap.cpu << 32 | gap.parts[0].cause)->value++) {
            point_to_json(jitter, &gap, json);
            vector_push(&stacks, gap.stack);
        }
        sink_spill(json->sink);
    }
    json_close_array(json);
    json_bool(json, "thinned", gaps->order.count > MOST_POINTS);
    frames_to_json(&jitter->stacks, &stacks, json);
}

/* The page's script makes "description" from a gap's causes, and "victim" from its thread and stack. */
static void worst_gap_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "ns", .title = "Length", .on_page = CELL_DURATION},
                  {.key = "cpu", .title = "CPU", .on_page = CELL_SIGNED},
                  {.key = "description", .title = "Causes", .on_page = CELL_TEXT},
                  {.key = "victim", .title = "Hit", .on_page = CELL_TEXT});
}

void jitter_write_page(const struct jitter *jitter, const struct gap_list *gaps, struct sink *sink)
{
    struct json json = page_begin(sink, "Jitter", &jitter->health);
    json_open_object(&json, "run");
    jitter_to_json(&(struct jitter_report){.jitter = jitter}, &json);
    json_close_object(&json);
    page_describe_columns(&json, "cause_columns", jitter_cause_columns);
    page_describe_columns(&json, "gap_columns", worst_gap_columns);
    page_describe_columns(&json, "thread_columns", jitter_thread_columns);
    json_open_array(&json, "causes");
    vector_each(cause, &jitter->causes) {
        json_open_object(&json, NULL);
        jitter_cause_to_json(cause, &json);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_number(&json, "span", jitter->last_time - jitter->first_time);
    points_to_json(jitter, gaps, &json);
    page_end(&json, page_jitter_script);
}
