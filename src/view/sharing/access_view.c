#include "view/sharing/access_view.h"

#include "view/output/health_view.h"
#include "view/sharing/sharing_tables.h"

static const struct column key_columns[ACCESS_KEYS] = {
    [ACCESS_LEVEL] = {.key = "level", .title = "Memory access"},
    [ACCESS_FUNCTION] = {.key = "symbol", .title = "Symbol"},
    [ACCESS_OBJECT] = {.key = "dso", .title = "Shared Object"},
    [ACCESS_SOURCE] = {.key = "source", .title = "Source"},
    [ACCESS_MEMBER] = {.key = "member", .title = "Data"},
    [ACCESS_TYPE] = {.key = "type", .title = "Type"}};

static void table_of_accesses(struct table *table, const struct sharing *sharing)
{
    uint64_t cycles = 0;
    vector_each(row, &sharing->accesses)
        cycles += row->cost.latency;
    if (sharing->is_hardware)
        table_column(table, "cycle_share", "Of load cycles");
    columns_of_costs(table, sharing);
    vector_each(key, &sharing->options.access_keys)
        vector_push(&table->columns, key_columns[*key]);
    vector_each(row, &sharing->accesses) {
        if (sharing->is_hardware)
            table_share(table, (double)row->cost.latency, (double)cycles);
        table_cost(table, sharing, &row->cost);
        vector_each(key, &sharing->options.access_keys)
            table_text(table, row->values[*key]);
    }
}

void accesses_print(const struct sharing *sharing, struct sink *sink)
{
    AUTO_TABLE struct table table = {0};
    uint64_t shown = 0, all = sharing->totals.of[COUNT_RECORDS];
    vector_each(row, &sharing->accesses)
        shown += row->cost.samples;
    AUTO_FREE char *summary = text_format(
        sharing->is_hardware
            ? "Memory accesses in %s of %s hardware sample%s, by load latency."
            : "Memory accesses in %s of %s timer sample%s. A timer shows which accesses took time, but "
              "neither their cache level nor their latency.",
        GROUPED(shown), GROUPED(all), PLURAL(all));
    sink_paragraph(sink, "", summary);
    health_print(&sharing->health, sink, "");
    if (!shown)
        return;
    output_char(&sink->out, '\n');
    table_of_accesses(&table, sharing);
    table_print(&table, sink, sink->columns);
}

void accesses_to_json(const struct sharing *sharing, struct json *json)
{
    AUTO_TABLE struct table table = {0};
    table_of_accesses(&table, sharing);
    json_open_object(json, NULL);
    health_to_json(&sharing->health, json);
    json_text(json, "source", sharing->is_hardware ? "hardware" : "timer");
    table_to_json(&table, json, "accesses");
    json_close_object(json);
    json_end_line(json);
}
