#include "live/session/host_features.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/events/pmu.h"
#include "kernel/ftrace/tracing.h"
#include "kernel/proc.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

static void describe_cpu(struct features *features)
{
    AUTO_FREE char *description = proc_cpu_info("model name");
    AUTO_FREE char *id = proc_cpu_id();
    features->cpu_description = description ? features_keep(features, description) : NULL;
    features->cpu_id = id ? features_keep(features, id) : NULL;
    features->cpus_available = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
    features->cpus_online = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
}

static void describe_lists(struct features *features)
{
    CLEANUP(text_list_free) text_list names = {0};
    pmu_list(&names);
    vector_each(pmu, &names)
        vector_push(&features->pmus, (struct pmu_mapping){.type = (uint32_t)pmu_type(*pmu),
                                                          .name = features_keep(features, *pmu)});
    AUTO_FREE char *online = file_text("%s/devices/system/node/online", sysfs_root());
    AUTO_VECTOR int_vector nodes = {0};
    text_to_list(online ?: "", INT16_MAX, &nodes);
    vector_each(node, &nodes) {
        AUTO_FREE char *cpus = file_text("%s/devices/system/node/node%d/cpulist", sysfs_root(), *node);
        vector_push(&features->numa_nodes, (struct numa_node){.number = (uint32_t)*node,
                                                              .cpus = features_keep(features, cpus ?: "")});
    }
    AUTO_OUTPUT struct output arguments = {0};
    file_read("/proc/self/cmdline", &arguments);
    for (struct cursor cursor = cursor_over(output_contents(&arguments), false); cursor_left(&cursor);)
        vector_push(&features->command_line, features_keep(features, cursor_text(&cursor)));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void host_tracing_source(struct tracing_source *source, const text_list *tracepoints)
{
    AUTO_VECTOR text_list sorted = {0};
    const char *directory = tracing_directory(&(struct error){0}) ?: "";
    vector_append(&sorted, tracepoints->items, tracepoints->count);
    vector_sort(&sorted, compare_names);
    vector_each(name, &sorted) {
        char *format =
            name > sorted.items && text_equal(name[-1], *name) ? NULL : tracing_event_text(*name, "format");
        if (!format)
            continue;
        vector_push(&source->systems, text_copy_part(*name, strcspn(*name, ":")));
        vector_push(&source->formats, format);
    }
    char **texts[] = {&source->header_page, &source->header_event, &source->printk_formats};
    const char *files[] = {"events/header_page", "events/header_event", "printk_formats"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *text = file_text("%s/%s", directory, files[i]);
        *texts[i] = text && *text ? text_format("%s\n", text) : NULL;
    }
}

static void describe_tracepoints(struct features *features, const event_specs *specs)
{
    AUTO_VECTOR text_list names = {0};
    vector_each(spec, specs)
        if (spec->tracepoint)
            vector_push(&names, spec->tracepoint);
    if (!names.count)
        return;
    CLEANUP(tracing_source_free) struct tracing_source source = {0};
    AUTO_OUTPUT struct output data = {0};
    host_tracing_source(&source, &names);
    tracing_write(&data, &source);
    features->tracing_data =
        (struct bytes){.data = arena_copy(&features->arena, data.data, data.size), .size = data.size};
}

void host_features_describe(struct features *features, const struct sampling_options *options)
{
    struct utsname system;
    struct sysinfo memory;
    uname(&system);
    sysinfo(&memory);
    features->hostname = features_keep(features, system.nodename);
    features->os_release = features_keep(features, system.release);
    features->arch = features_keep(features, system.machine);
    features->version = "perfglass " PERFGLASS_VERSION;
    features->total_memory_kb = (uint64_t)memory.totalram * memory.mem_unit / 1024;
    if (options->has_clock) {
        features->wall_time = clock_read(CLOCK_REALTIME);
        features->clock_time = clock_read(options->clock);
    }
    describe_cpu(features);
    describe_lists(features);
    describe_tracepoints(features, &options->events);
}
