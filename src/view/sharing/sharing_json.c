/* A c2c report as JSON, and as an HTML page whose data is that JSON. */
#include "view/output/health_view.h"
#include "view/page/page.h"
#include "view/sharing/sharing_tables.h"
#include "view/sharing/sharing_view.h"

EMBED_PAGE_FILE(sharing_script, "sharing.js");

static void add_table(const struct sharing *sharing, struct json *json, const char *key,
                      void (*fill)(struct table *table, const struct sharing *sharing))
{
    AUTO_TABLE struct table table = {0};
    fill(&table, sharing);
    table_to_json(&table, json, key);
}

static void add_counts(struct json *json, const char *key, const struct memory_counts *counts,
                       uint32_t measured)
{
    json_open_object(json, key);
    for (size_t i = 0; i < MEMORY_COUNTS; i++) {
        if (measured >> i & 1)
            json_number(json, count_names[i].key, counts->of[i]);
        else if (i == COUNT_LOCAL_HITM || i == COUNT_REMOTE_HITM || i == COUNT_LLC_MISSES)
            json_text(json, count_names[i].key, NULL);
    }
    json_close_object(json);
}

static void add_numbers(struct json *json, const char *key, const int_vector *numbers)
{
    json_open_array(json, key);
    vector_each(number, numbers)
        json_signed(json, NULL, *number);
    json_close_array(json);
}

static void add_members(const struct shared_line *line, struct json *json)
{
    AUTO_VECTOR name_list names = {0};
    line_member_names(line, &names);
    json_open_array(json, "members");
    vector_each(name, &names)
        json_text(json, NULL, *name);
    json_close_array(json);
    json_open_array(json, "touched");
    vector_each(member, &line->members) {
        json_open_object(json, NULL);
        json_text(json, "name", member->name);
        json_signed(json, "offset", member->offset);
        if (member->is_sized)
            json_number(json, "size", member->size);
        json_number(json, "samples", member->samples);
        add_numbers(json, "writers", &member->writers);
        add_numbers(json, "readers", &member->readers);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_layout(const struct shared_line *line, struct json *json)
{
    static const char *const kinds[] = {"object", "member", "hole", "skipped"};
    json_open_array(json, "layout");
    vector_each(row, &line->layout) {
        AUTO_VECTOR int_vector readers = {0}, writers = {0};
        line_users(line, layout_row_bytes(row), &readers, &writers);
        json_open_object(json, NULL);
        json_text(json, "kind", kinds[row->kind]);
        json_number(json, "depth", row->depth);
        json_text(json, "type", row->type);
        json_text(json, "name", row->name);
        json_number(json, "offset", row->offset);
        json_number(json, "size", row->size);
        json_number(json, "bits", row->bits);
        json_signed(json, "position", row->position);
        json_bool(json, "opened", row->is_opened);
        add_numbers(json, "writers", &writers);
        add_numbers(json, "readers", &readers);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_lines(const struct sharing *sharing, struct json *json)
{
    AUTO_TABLE struct table lines = {0};
    table_of_lines(&lines, sharing);
    json_open_array(json, "lines");
    vector_each(line, &sharing->lines) {
        AUTO_TABLE struct table sites = {0};
        json_open_object(json, NULL);
        table_row_to_json(&lines, (size_t)(line - sharing->lines.items), json);
        add_members(line, json);
        json_texts(json, "advice", &line->advice);
        add_layout(line, json);
        table_of_sites(&sites, sharing, line);
        table_to_json(&sites, json, "accesses");
        json_close_object(json);
        sink_spill(json->sink);
    }
    json_close_array(json);
}

static void add_report(const struct sharing *sharing, struct json *json)
{
    json_text(json, "source", sharing->is_hardware ? "hardware" : "timer");
    add_counts(json, "totals", &sharing->totals,
               sharing->is_hardware ? UINT32_MAX : COUNT_BIT(RECORDS) | COUNT_BIT(LOADS) | COUNT_BIT(STORES));
    json_number(json, "line_count", sharing->line_count);
    add_lines(sharing, json);
    if (sharing->is_hardware) {
        add_counts(json, "on_shared_lines", &sharing->on_shared_lines, UINT32_MAX);
        add_table(sharing, json, "nodes", table_of_nodes);
    } else {
        json_number(json, "watch_rounds", sharing->watch_rounds);
        json_number(json, "watch_hits", sharing->watch_hits);
    }
    if (sharing->has_latencies) {
        add_table(sharing, json, "unshared_latency", table_of_unshared_latency);
        add_table(sharing, json, "slow_loads", table_of_slow_loads);
        add_table(sharing, json, "latency_by_source", table_of_sources);
    }
    add_table(sharing, json, "objects", table_of_objects);
    if (sharing->has_types) {
        add_table(sharing, json, "types", table_of_types);
        add_table(sharing, json, "instructions", table_of_instructions);
    }
}

void sharing_to_json(const struct sharing *sharing, struct json *json)
{
    json_open_object(json, NULL);
    health_to_json(&sharing->health, json);
    add_report(sharing, json);
    json_close_object(json);
    json_end_line(json);
}

/* The page's script derives "rank" and "names" from a line's position and its members. */
static void describe_page_columns(const struct sharing *sharing, struct json *json)
{
    AUTO_TABLE struct table lines = {0}, sites = {0}, members = {0};
    TABLE_COLUMNS(&lines, {.key = "rank", .title = "#", .on_page = CELL_SIGNED});
    columns_of_lines(&lines, sharing);
    TABLE_COLUMNS(&lines, {.key = "names", .title = "Members", .on_page = CELL_TEXT});
    page_describe_table(json, "line_columns", &lines);
    columns_of_sites(&sites, sharing);
    page_describe_table(json, "access_columns", &sites);
    columns_of_costs(&members, sharing);
    TABLE_COLUMNS(&members, {.key = "member", .title = "Member", .on_page = CELL_TEXT});
    page_describe_table(json, "member_columns", &members);
}

void sharing_write_page(const struct sharing *sharing, const char *title, struct sink *sink)
{
    AUTO_OUTPUT struct output summary = {0};
    struct json json = page_begin(sink, title, &sharing->health);
    sharing_summarise(sharing, &summary);
    json_text(&json, "summary", output_string(&summary));
    describe_page_columns(sharing, &json);
    add_report(sharing, &json);
    page_end(&json, sharing_script);
}
