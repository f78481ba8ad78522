#include "view/file/file_header.h"

#include "base/text.h"
#include "view/file/event_list.h"

#include <inttypes.h>
#include <time.h>

struct fact {
    const char *label, *key;
    char *value;
};
typedef VECTOR(struct fact) facts;

static void add_text(facts *list, const char *label, const char *key, const char *value)
{
    if (value)
        vector_push(list, (struct fact){.label = label, .key = key, .value = text_copy(value)});
}

static void add_number(facts *list, const char *label, const char *key, uint64_t value, const char *unit)
{
    if (value)
        vector_push(
            list,
            (struct fact){.label = label, .key = key, .value = text_format("%" PRIu64 "%s", value, unit)});
}

static void gather_facts(const struct perf_file *file, facts *list)
{
    const struct features *features = &file->features;
    char date[32];
    add_text(list, "captured on   ", "captured_on",
             ctime_r(&file->status.st_mtime, date) ? strtok(date, "\n") : NULL);
    add_number(list, "data offset   ", "data_offset", file->data_offset, "");
    add_number(list, "data size     ", "data_size", file->data_size, "");
    add_text(list, "hostname", "hostname", features->hostname);
    add_text(list, "os release", "os_release", features->os_release);
    add_text(list, "perf version", "version", features->version);
    add_text(list, "arch", "arch", features->arch);
    add_number(list, "nrcpus online", "cpus_online", features->cpus_online, "");
    add_number(list, "nrcpus avail", "cpus_available", features->cpus_available, "");
    add_text(list, "cpudesc", "cpu_description", features->cpu_description);
    add_text(list, "cpuid", "cpu_id", features->cpu_id);
    add_number(list, "total memory", "total_memory", features->total_memory_kb, " kB");
    AUTO_OUTPUT struct output text = {0};
    vector_each(argument, &features->command_line)
        output_format(&text, "%s%s", text.size ? " " : "", *argument);
    add_text(list, "cmdline", "command_line", text.size ? output_string(&text) : NULL);
    text.size = 0;
    vector_each(pmu, &features->pmus)
        output_format(&text, "%s%s = %u", text.size ? ", " : "", pmu->name, pmu->type);
    add_text(list, "pmu mappings", "pmu_mappings", text.size ? output_string(&text) : NULL);
    add_text(list, "compressed", "compressed",
             file->compressed || features->compression_level ? "Zstd" : NULL);
    add_text(list, "byte order", "byte_order", file->events.swapped ? "swapped" : NULL);
}

static void facts_free(facts *list)
{
    vector_each(fact, list)
        free(fact->value);
    vector_free(list);
}

static void print_fact(struct sink *sink, const char *label, const char *value)
{
    output_format(&sink->out, "# %s : ", label);
    output_printable(&sink->out, value);
    output_char(&sink->out, '\n');
}

void file_header_print(const struct perf_file *file, struct sink *sink)
{
    CLEANUP(facts_free) facts list = {0};
    gather_facts(file, &list);
    output_text(&sink->out, "# ========\n");
    vector_each(fact, &list)
        print_fact(sink, fact->label, fact->value);
    vector_each(event, &file->events.list) {
        AUTO_OUTPUT struct output text = {0};
        output_format(&text, "name = %s, ", (*event)->name);
        attr_describe(&(*event)->attr, " = ", &text);
        print_fact(sink, "event", output_string(&text));
    }
    vector_each(node, &file->features.numa_nodes) {
        AUTO_FREE char *label = text_format("node%u cpu list", node->number);
        print_fact(sink, label, node->cpus);
    }
    output_text(&sink->out, "# ========\n#\n");
}

void file_header_to_json(const struct perf_file *file, struct json *json)
{
    CLEANUP(facts_free) facts list = {0};
    gather_facts(file, &list);
    json_open_object(json, "header");
    vector_each(fact, &list)
        json_text(json, fact->key, fact->value);
    json_open_array(json, "events");
    vector_each(event, &file->events.list)
        json_text(json, NULL, (*event)->name);
    json_close_array(json);
    json_close_object(json);
}
