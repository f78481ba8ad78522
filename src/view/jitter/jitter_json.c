/* A finished jitter run as JSON. The HTML page embeds the same JSON. */
#include "view/jitter/jitter_view.h"

#include "analysis/jitter/detector_text.h"
#include "view/jitter/jitter_tables.h"
#include "view/jitter/jump_view.h"
#include "view/output/health_view.h"

void jitter_cause_to_json(const struct cause *cause, struct json *json)
{
    json_text(json, "kind", cause_kind_names[cause->kind]);
    json_text(json, "name", cause->name);
    json_text(json, "evidence", evidence_names[cause->evidence]);
}

static void stack_to_json(const struct jitter *jitter, uint32_t stack, struct json *json, const char *key)
{
    AUTO_VECTOR frame_names names = {0};
    gap_stacks_list(&jitter->stacks, stack, &names);
    json_open_array(json, key);
    for (size_t i = names.count; i--;)
        json_text(json, NULL, names.items[i]);
    json_close_array(json);
}

static void gap_to_json(const struct jitter *jitter, const struct gap *gap, struct json *json,
                        const char *key)
{
    json_open_object(json, key);
    json_number(json, "cpu", gap->cpu);
    json_number(json, "time", gap->time);
    json_number(json, "ns", gap->ns);
    if (jitter->total) {
        json_signed(json, "pid", gap->pid);
        json_signed(json, "tid", gap->tid);
        json_text(json, "comm", jitter_thread_name(jitter, gap));
        stack_to_json(jitter, gap->stack, json, "stack");
    }
    json_open_array(json, "causes");
    for (const struct gap_part *part = gap->parts; part < gap->parts + gap->part_count; part++) {
        json_open_object(json, NULL);
        jitter_cause_to_json(&jitter->causes.items[part->cause], json);
        json_number(json, "ns", part->ns);
        json_number(json, "events", part->events);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void totals_to_json(const struct jitter *jitter, const struct jitter_cpu *cpu, struct json *json)
{
    const struct jitter_interval *totals = &cpu->totals;
    if (cpu != jitter->total)
        json_number(json, "cpu", cpu->cpu);
    json_real(json, "loop_ns", totals->turns ? (double)totals->turning_ns / (double)totals->turns : 0);
    json_bool(json, "measured", jitter_cpu_was_measured(cpu));
    json_number(json, "gaps", cpu->gaps);
    json_text(json, "unit", detector_counted_unit(jitter->setup.source, cpu));
    json_number(json, "gap_ns", cpu->gap_ns);
    json_number(json, "explained_ns", jitter_explained(jitter, cpu));
    json_number(json, "watched_ns", totals->watched_ns);
    json_number(json, "reading_ns", totals->reading_ns);
    json_number(json, "max_ns", cpu->longest);
    json_open_object(json, "percentiles");
    for (size_t i = 0; i < JITTER_PERCENTILES && cpu->worst.count; i++)
        json_number(json, jitter_percentiles[i].key, jitter_percentile(cpu, jitter_percentiles[i].percent));
    json_close_object(json);
}

static void cpu_to_json(const struct jitter *jitter, const struct jitter_cpu *cpu, struct json *json,
                        const char *key)
{
    static const char *const keys[] = {"causes", "counts", "histogram", "windows"};
    struct table tables[COUNT_OF(keys)] = {0};
    jitter_causes_table(jitter, cpu, &tables[0]);
    jitter_counts_table(jitter, cpu, &tables[1]);
    jitter_histogram_table(cpu, &tables[2]);
    jitter_windows_table(jitter, cpu->cpu, 0, &tables[3]);
    json_open_object(json, key);
    totals_to_json(jitter, cpu, json);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        table_to_json(&tables[i], json, keys[i]);
        table_free(&tables[i]);
    }
    json_open_array(json, "worst");
    vector_each(gap, &cpu->worst)
        gap_to_json(jitter, gap, json, NULL);
    json_close_array(json);
    json_texts(json, "advice", &cpu->advice);
    json_close_object(json);
}

static void list_to_json(const struct jitter *jitter, const struct gap_list *gaps, struct json *json)
{
    json_open_array(json, "gaps");
    for (size_t i = 0; i < gaps->order.count && !json->sink->failure; i++) {
        struct gap gap = gap_list_at(gaps, i);
        gap_to_json(jitter, &gap, json, NULL);
        sink_spill(json->sink);
    }
    json_close_array(json);
}

void jitter_to_json(const struct jitter_report *report, struct json *json)
{
    const struct jitter *jitter = report->jitter;
    json_text(json, "source", jitter_source_names[jitter->setup.source]);
    json_text(json, "counter", *jitter->setup.counter ? jitter->setup.counter : NULL);
    json_number(json, "threshold_ns", jitter->setup.threshold);
    health_to_json(&jitter->health, json);
    json_open_array(json, "cpus");
    vector_each(cpu, &jitter->cpus)
        cpu_to_json(jitter, *cpu, json, NULL);
    json_close_array(json);
    if (jitter->total) {
        AUTO_TABLE struct table threads = {0};
        jitter_threads_table(jitter, &threads);
        cpu_to_json(jitter, jitter->total, json, "total");
        table_to_json(&threads, json, "threads");
    }
    if (report->gaps)
        list_to_json(jitter, report->gaps, json);
    if (jitter->setup.source == SOURCE_TRACE)
        jumps_to_json(jitter, json, "jumps");
    if (jitter->caught.ns)
        gap_to_json(jitter, &jitter->caught, json, "caught");
    if (report->snapshot_path) {
        json_open_object(json, "snapshot");
        json_text(json, "path", report->snapshot_path);
        json_texts(json, "lines", &report->snapshot_lines);
        json_close_object(json);
    }
}
