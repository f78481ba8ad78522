#include "live/doctor/checkup.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/code.h"
#include "kernel/events/pmu.h"
#include "kernel/events/privileges.h"
#include "kernel/events/refusal.h"
#include "kernel/events/ring.h"
#include "kernel/events/sample_rate.h"
#include "kernel/ftrace/tracer.h"
#include "kernel/ftrace/tracing.h"
#include "kernel/proc.h"
#include "kernel/tasks/workload.h"
#include "live/sharing/memory_events.h"
#include "live/this_system.h"
#include "model/names/kernel_symbols.h"

#include <linux/capability.h>
#include <unistd.h>

enum {
    RING_FOR_WHOLE_STACKS = 2 << 20, /* The smallest ring with which record copies 64 KB of each stack. */
    HIGH_SAMPLE_RATE =
        10000, /* In Hz. The value was chosen by judgement, not measured: ten times the default rate. */
};

static void add(findings *results, const char *name, bool available, const char *detail, const char *remedy)
{
    bool has_remedy = !available && remedy && *remedy;
    vector_push(results, (struct finding){.name = name,
                                          .available = available,
                                          .detail = text_copy(detail),
                                          .remedy = has_remedy ? text_copy(remedy) : NULL});
}

/* An ability that is missing, with the reason that a command would give for it. */
static void add_refused(findings *results, const char *name, const struct error *refusal)
{
    add(results, name, false, refusal->message, refusal_shortest_remedy(refusal));
}

static void check_permission(findings *results, const char *name, const char *event, bool system_wide)
{
    struct error refusal = {0};
    AUTO_FREE char *level =
        text_format("kernel.perf_event_paranoid is %d", (int)kernel_setting("perf_event_paranoid", 2));
    if (event_check_available(event, system_wide, &refusal))
        add(results, name, true, level, NULL);
    else
        add_refused(results, name, &refusal);
}

/* The kernel shows its addresses to CAP_SYSLOG, or to everyone who may sample it. */
static void check_kernel_names(findings *results)
{
    AUTO_FREE char *restriction =
        text_format("kernel.kptr_restrict is %d", (int)kernel_setting("kptr_restrict", 0));
    const char *remedy = "sudo sysctl kernel.kptr_restrict=0";
    if (privileges_include(CAP_SYSLOG))
        remedy = "sudo sysctl kernel.kptr_restrict=1";
    else if (kernel_setting("perf_event_paranoid", 2) > 1)
        remedy = "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1";
    add(results, "kernel names", running_kernel_anchor(&this_system, "_stext"), restriction, remedy);
}

static void check_limits(findings *results)
{
    size_t budget = ring_budget(), each = budget / (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    AUTO_FREE char *memory = budget == SIZE_MAX
                                 ? text_copy("no limit on locked memory")
                                 : text_format("%s KB of locked memory for each CPU", GROUPED(each / 1024));
    add(results, "64 KB stacks", each > RING_FOR_WHOLE_STACKS, memory,
        "sudo sysctl kernel.perf_event_mlock_kb=8192");
    int64_t rate = sample_rate_limit();
    AUTO_FREE char *limit = text_format("kernel.perf_event_max_sample_rate is %s", GROUPED((uint64_t)rate));
    add(results, "high sample rates", rate >= HIGH_SAMPLE_RATE, limit,
        "sudo sysctl kernel.perf_event_max_sample_rate=100000");
}

static void check_counters(findings *results, bool has_pmu)
{
    struct error refusal = {0};
    if (event_check_available("cycles", false, &refusal))
        add(results, "hardware counters", true, "record samples cycles", NULL);
    else if (!has_pmu)
        add(results, "hardware counters", false, "no PMU; record samples cpu-clock instead", NULL);
    else
        add_refused(results, "hardware counters", &refusal);
}

static void check_memory_events(findings *results)
{
    struct error obstacle = {0};
    bool work = memory_events_work(&obstacle);
    AUTO_FREE char *detail =
        text_format("%s; %s", obstacle.message,
                    code_can_decode(OWN_ELF_MACHINE) ? "c2c uses timer samples"
                                                     : "this build cannot decode timer samples either");
    add(results, "memory events", work, work ? "c2c uses hardware samples" : detail,
        refusal_shortest_remedy(&obstacle));
}

static void check_watchpoints(findings *results)
{
    static uint64_t watched;
    struct error refusal = {0};
    AUTO_FREE char *event = text_format("mem:%p/8:w:u", (void *)&watched);
    if (event_check_available(event, false, &refusal))
        add(results, "watchpoints", true, "c2c confirms its findings with them", NULL);
    else
        add_refused(results, "watchpoints", &refusal);
}

static void check_hardware(findings *results)
{
    CLEANUP(text_list_free) text_list cores = {0};
    pmu_list_cores(&cores);
    check_counters(results, cores.count);
    check_memory_events(results);
    AUTO_FREE char *branches = cores.count ? pmu_text(*vector_last(&cores), "caps/branches") : NULL;
    add(results, "branch stacks", branches, "for record -b and --call-graph lbr", NULL);
    add(results, "Intel PT", pmu_type("intel_pt") >= 0, "for record -e intel_pt//", NULL);
    check_watchpoints(results);
}

static void check_leftovers(findings *results, const char *directory)
{
    bool is_clean = !tracer_was_left_behind(directory);
    add(results, "tracer cleanup", is_clean,
        is_clean ? "no killed run has left settings in tracefs"
                 : "a killed run has left its settings in tracefs, and may still be tracing",
        "Run graph record or jitter --tracer again, which restores the settings first.");
}

static void check_tracing(findings *results)
{
    static const struct {
        const char *name, *use;
    } tracers[] = {{.name = "function_graph", .use = "for graph record"},
                   {.name = "hwlat", .use = "for jitter --tracer"},
                   {.name = "osnoise", .use = "for jitter --tracer"},
                   {.name = "timerlat", .use = "for jitter --tracer"}};
    struct error refusal = {0};
    const char *directory = tracing_directory(&refusal);
    AUTO_FREE char *list = directory ? file_text("%s/available_tracers", directory) : NULL;
    /* Tracepoints are read through perf events; tracers are not. */
    if (directory && events_check_allowed(&refusal))
        add(results, "tracepoints", true, "for record -e, jitter and graph", NULL);
    else
        add_refused(results, "tracepoints", &refusal);
    for (size_t i = 0; i < COUNT_OF(tracers); i++)
        add(results, tracers[i].name, text_has_word(list, tracers[i].name), tracers[i].use,
            directory ? NULL : refusal.remedy);
    if (directory)
        check_leftovers(results, directory);
}

void checkup_run(findings *results)
{
    limits_raise();
    check_permission(results, "own processes", "cpu-clock:u", false);
    check_permission(results, "kernel samples", "cpu-clock:k", false);
    check_permission(results, "whole system", "cpu-clock", true);
    check_kernel_names(results);
    check_limits(results);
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
