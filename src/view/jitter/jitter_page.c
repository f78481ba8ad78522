/* Writes the HTML page of `jitter`, which page/jitter/main.js draws. */
#include "view/jitter/jitter_view.h"

#include "analysis/jitter/detector_text.h"
#include "base/histogram.h"
#include "view/jitter/jitter_tables.h"
#include "view/page/page.h"

#include <page_jitter_script.h>

/*
 * With more than MOST_POINTS gaps, the plot is divided into a grid, and each cell keeps the longest gap of
 * each CPU and cause. The worst gaps are always kept. The grid has about as many columns as a screen has
 * pixels, and 2^LENGTH_BITS rows for each power of two. These values were chosen by judgement, not measured.
 */
enum { MOST_POINTS = 50000, TIME_STEPS = 1500, LENGTH_BITS = 3 };

static bool is_among(const gap_vector *gaps, const struct gap *gap)
{
    vector_each(each, gaps)
        if (each->time == gap->time && each->ns == gap->ns && each->cpu == gap->cpu && each->tid == gap->tid)
            return true;
    return false;
}

static bool is_worst(const struct jitter *jitter, const struct gap *gap)
{
    const struct jitter_cpu *cpu = map_get_pointer(&jitter->cpus_by_number, gap->cpu, 0);
    return is_among(&cpu->worst, gap);
}

/*
 * Writes a gap as an array: its start, length, CPU, tid and stack, 1 if it is among its CPU's worst and
 * otherwise 0, and then the cause and length of each of its parts.
 */
static void point_to_json(const struct jitter *jitter, const struct gap *gap, uint64_t epoch,
                          struct json *json)
{
    json_open_array(json, NULL);
    json_number(json, NULL, gap->time - epoch);
    json_number(json, NULL, gap->ns);
    json_number(json, NULL, gap->cpu);
    json_signed(json, NULL, gap->tid);
    json_number(json, NULL, gap->stack);
    json_number(json, NULL, is_worst(jitter, gap));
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

/* Finds the gap's cell in the grid. Its value is the length of the longest gap there. */
static struct map_entry *cell_of(struct map *grid, const struct jitter *jitter, const struct gap *gap)
{
    uint64_t steps = MAX(TIME_STEPS / MAX(jitter->cpus.count / 2, 1), 100);
    uint64_t step = (jitter->last_time - jitter->first_time) / steps + 1;
    return map_put(grid, (gap->time - jitter->first_time) / step << 32 | histogram_bin(gap->ns, LENGTH_BITS),
                   (uint64_t)gap->cpu << 32 | gap->parts[0].cause);
}

static bool survives_thinning(struct map *grid, const struct jitter *jitter, const struct gap *gap)
{
    struct map_entry *cell = cell_of(grid, jitter, gap);
    if (cell->value != gap->ns)
        return is_worst(jitter, gap);
    /* Of equally long gaps, the first is enough. */
    cell->value = UINT64_MAX;
    return true;
}

static void points_to_json(const struct jitter *jitter, const struct gap_list *gaps, uint64_t epoch,
                           struct json *json)
{
    AUTO_MAP struct map grid = {0};
    bool thins = gaps->order.count > MOST_POINTS;
    for (size_t i = 0; thins && i < gaps->order.count; i++) {
        struct gap gap = gap_list_at(gaps, i);
        struct map_entry *cell = cell_of(&grid, jitter, &gap);
        cell->value = MAX(cell->value, gap.ns);
    }
    AUTO_VECTOR u32_vector stacks = {0};
    json_open_array(json, "points");
    for (size_t i = 0; i < gaps->order.count; i++) {
        struct gap gap = gap_list_at(gaps, i);
        if (!thins || survives_thinning(&grid, jitter, &gap)) {
            point_to_json(jitter, &gap, epoch, json);
            vector_push(&stacks, gap.stack);
        }
        sink_spill(json->sink);
    }
    json_close_array(json);
    json_bool(json, "thinned", thins);
    frames_to_json(&jitter->stacks, &stacks, json);
}

static void describe_window_columns(const struct jitter *jitter, struct json *json)
{
    AUTO_TABLE struct table table = {0};
    TABLE_COLUMNS(&table, {.key = "time", .title = "At (s)", .on_page = CELL_COUNT},
                  {.key = "cpu", .title = "CPU", .on_page = CELL_SIGNED});
    for (const struct detector_column *column = detector_columns(jitter->setup.source); column->key; column++)
        TABLE_COLUMNS(&table, {.key = column->key,
                               .title = column->title,
                               .on_page = column->is_duration ? CELL_DURATION : CELL_COUNT});
    page_describe_table(json, "window_columns", &table);
}

/* The page's script makes "description" from a gap's causes, and "victim" from its thread and stack. */
static void worst_gap_columns(struct table *table)
{
    TABLE_COLUMNS(table, {.key = "time", .title = "Start (s)", .on_page = CELL_COUNT},
                  {.key = "cpu", .title = "CPU", .on_page = CELL_SIGNED},
                  {.key = "ns", .title = "Length", .on_page = CELL_DURATION},
                  {.key = "description", .title = "Causes", .on_page = CELL_TEXT},
                  {.key = "victim", .title = "Hit", .on_page = CELL_TEXT});
}

void jitter_write_page(const struct jitter *jitter, const struct gap_list *gaps, struct sink *sink)
{
    AUTO_OUTPUT struct output title = {0};
    jitter_describe_subject(jitter, &title);
    struct json json = page_begin(sink, output_string(&title), &jitter->health);
    json_open_object(&json, "run");
    jitter_to_json(&(struct jitter_report){.jitter = jitter}, &json);
    json_close_object(&json);
    page_describe_columns(&json, "cause_columns", jitter_cause_columns);
    page_describe_columns(&json, "gap_columns", worst_gap_columns);
    page_describe_columns(&json, "thread_columns", jitter_thread_columns);
    describe_window_columns(jitter, &json);
    json_open_array(&json, "causes");
    vector_each(cause, &jitter->causes) {
        json_open_object(&json, NULL);
        jitter_cause_to_json(cause, &json);
        json_close_object(&json);
    }
    json_close_array(&json);
    uint64_t epoch = page_add_epoch(&json, jitter->first_time);
    json_number(&json, "from", jitter->first_time - epoch);
    json_number(&json, "to", jitter->last_time - epoch);
    points_to_json(jitter, gaps, epoch, &json);
    page_end(&json, page_jitter_script);
}
