#include "live/checkup.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/event_open.h"
#include "kernel/pmu.h"
#include "kernel/proc.h"
#include "kernel/ring.h"
#include "kernel/tracing.h"
#include "live/memory_events.h"
#include "live/this_system.h"
#include "model/kernel_symbols.h"

#include <errno.h>
#include <unistd.h>

#define ENOUGH_FOR_WHOLE_STACKS (2 << 20)

static void add(findings *results, const char *name, bool available, const char *detail, const char *remedy)
{
    vector_push(results, (struct finding){name, available, text_copy(detail),
                                          available || !remedy ? NULL : text_copy(remedy)});
}

static void check_permission(findings *results, const char *name, const char *event, bool system_wide,
                             int level)
{
    bool available = event_is_available(event, system_wide, true);
    AUTO_FREE char *detail =
        text_format("kernel.perf_event_paranoid is %d", (int)kernel_setting("perf_event_paranoid", 2));
    AUTO_FREE char *remedy = geteuid() == 0 ? text_copy("in a container: docker run --cap-add PERFMON ...")
                                            : text_format("sudo sysctl kernel.perf_event_paranoid=%d", level);
    add(results, name, available, detail, remedy);
}

static void check_hardware(findings *results)
{
    bool counts = event_is_available("cycles", false, true);
    add(results, "hardware counters", counts,
        counts ? "record samples cycles" : "no PMU; record samples cpu-clock instead", NULL);
    CLEANUP(text_list_free) text_list cores = {0}, events = {0};
    pmu_list_cores(&cores);
    memory_events_choose(&(struct memory_event_options){0}, &events, &(struct error){0});
    bool memory = events.count && event_is_available(events.items[0], false, true);
    add(results, "memory events", memory,
        memory         ? "c2c uses hardware samples"
        : events.count ? "they cannot be opened; c2c uses timer samples instead"
                       : "none; c2c uses timer samples instead",
        NULL);
    AUTO_FREE char *branches = cores.count ? pmu_text(*vector_last(&cores), "caps/branches") : NULL;
    add(results, "branch stacks", branches, "for record -b and --call-graph lbr", NULL);
    add(results, "Intel PT", pmu_type("intel_pt") >= 0, "for record -e intel_pt//", NULL);
    static uint64_t watched;
    AUTO_FREE char *watchpoint = text_format("mem:%p/8:w:u", (void *)&watched);
    add(results, "watchpoints", event_is_available(watchpoint, false, true),
        "c2c confirms its findings with them", NULL);
}

static void check_tracing(findings *results)
{
    static const char *const tracers[][2] = {{"function_graph", "for graph record"},
                                             {"hwlat", "for jitter --tracer"},
                                             {"osnoise", "for jitter --tracer"},
                                             {"timerlat", "for jitter --tracer"}};
    struct error error = {0};
    const char *directory = tracing_directory(&error), *remedy = geteuid() == 0 ? NULL : "sudo perfglass ...";
    add(results, "tracepoints", directory, directory ? "for record -e, jitter and graph" : error.message,
        remedy);
    AUTO_FREE char *list = directory ? file_text("%s/available_tracers", directory) : NULL;

    for (size_t i = 0; i < COUNT_OF(tracers); i++)
        add(results, tracers[i][0], text_has_word(list, tracers[i][0]), tracers[i][1],
            directory ? NULL : remedy);
}

void checkup_run(findings *results)
{
    check_permission(results, "own processes", "cpu-clock:u", false, 2);
    check_permission(results, "kernel samples", "cpu-clock:k", false, 1);
    check_permission(results, "whole system", "cpu-clock", true, 0);
    AUTO_FREE char *restriction =
        text_format("kernel.kptr_restrict is %d", (int)kernel_setting("kptr_restrict", 0));
    add(results, "kernel names", running_kernel_anchor(&this_system, "_stext"), restriction,
        geteuid() == 0 ? "sysctl kernel.kptr_restrict=1"
                       : "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
    size_t budget = ring_budget(), each = budget / (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    AUTO_FREE char *memory = budget == SIZE_MAX
                                 ? text_copy("no limit on locked memory")
                                 : text_format("%s KB of rings for each CPU", GROUPED(each / 1024));
    add(results, "64 KB stacks", each > ENOUGH_FOR_WHOLE_STACKS, memory,
        "sudo sysctl kernel.perf_event_mlock_kb=8192");
    int64_t rate = kernel_setting("perf_event_max_sample_rate", 0);
    AUTO_FREE char *limit = text_format("kernel.perf_event_max_sample_rate is %s", GROUPED((uint64_t)rate));
    add(results, "high sample rates", rate >= 10000, limit,
        "sudo sysctl kernel.perf_event_max_sample_rate=100000");
    check_hardware(results);
    check_tracing(results);
}

void findings_free(findings *results)
{
    vector_each(finding, results) {
        free(finding->detail);
        free(finding->remedy);
    }
    vector_free(results);
}
