/* A c2c report as JSON, and as an HTML page whose data is that JSON. */
#include "view/output/health_view.h"
#include "view/page/page.h"
#include "view/sharing/sharing_tables.h"
#include "view/sharing/sharing_view.h"

#include <page_sharing_script.h>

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
        json_bool(json, "only_read", member->is_only_read);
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

static void add_fix(const struct shared_line *line, struct json *json)
{
    static const char *const languages[] = {
        [LANGUAGE_C] = "c", [LANGUAGE_CXX] = "c++", [LANGUAGE_RUST] = "rust", [LANGUAGE_GO] = "go"};
    if (!line->fix.count) {
        json_text(json, "fix", NULL);
        return;
    }
    json_open_object(json, "fix");
    json_text(json, "language", languages[line->language]);
    json_texts(json, "code", &line->fix);
    json_close_object(json);
}

static void add_callers(const struct shared_line *line, struct json *json)
{
    json_open_array(json, "callers");
    vector_each(caller, &line->callers) {
        json_open_object(json, NULL);
        json_text(json, "member", caller->site->member);
        json_number(json, "samples", caller->samples);
        json_open_array(json, "stack");
        vector_each(name, &caller->stack)
            json_text(json, NULL, *name);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_lines(const struct sharing *sharing, struct json *json, const char *key, bool are_potential)
{
    AUTO_TABLE struct table lines = {0};
    table_of_lines(&lines, sharing);
    json_open_array(json, key);
    vector_each(line, &sharing->lines) {
        if (line->is_potential != are_potential)
            continue;
        AUTO_TABLE struct table sites = {0};
        json_open_object(json, NULL);
        table_row_to_json(&lines, (size_t)(line - sharing->lines.items), json);
        add_members(line, json);
        json_texts(json, "advice", &line->advice);
        add_fix(line, json);
        add_callers(line, json);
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
    json_number(json, "line_size", sharing->line_size);
    if (sharing->overlap.is_known)
        json_number(json, "overlap_ns", sharing->overlap.together);
    else
        json_text(json, "overlap_ns", NULL);
    add_lines(sharing, json, "lines", false);
    add_lines(sharing, json, "would_contend", true);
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
    if (sharing->options.with_types) {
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

/* The page's script derives "rank", "verdict" and "names" from a line's position, kind and members. */
static void describe_page_columns(const struct sharing *sharing, struct json *json)
{
    AUTO_TABLE struct table lines = {0}, sites = {0}, members = {0};
    TABLE_COLUMNS(&lines, {.key = "rank", .title = "#", .on_page = CELL_SIGNED},
                  {.key = "verdict", .title = "Kind", .on_page = CELL_TEXT});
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
    page_end(&json, page_sharing_script);
}
