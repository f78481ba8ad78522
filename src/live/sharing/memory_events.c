#include "live/sharing/memory_events.h"

#include "analysis/sharing/memory_source.h"
#include "base/text.h"
#include "kernel/events/event_open.h"
#include "kernel/events/pmu.h"
#include "kernel/events/refusal.h"
#include "kernel/proc.h"

#include <errno.h>
#include <sched.h>
#include <sys/utsname.h>

#define IBS "ibs_op"
/* The first kernel whose IBS driver fills in a sample's address and data source. */
#define FIRST_KERNEL_WITH_IBS_ADDRESSES "6.1"

enum {
    DEFAULT_LATENCY = 30,   /* In cycles, as in perf c2c. */
    TRIAL_PERIOD = 1 << 20, /* IBS demands a multiple of 16. */
};

static bool has_event(const char *pmu, const char *name)
{
    AUTO_FREE char *terms = pmu_text(pmu, "events/%s", name);
    return terms;
}

/*
 * From Sapphire Rapids on, loads report their source only in a group that an auxiliary event leads.
 *
 * The precision is always "pp", which gives the exact instruction. perf asks for the highest, "ppp", but on
 * recent CPUs only counter 0 can do that, so the events would be multiplexed and each see half of the run.
 * Each member of the group carries its own modifiers, so that the loads have the same name on both PMUs of a
 * hybrid CPU, and are recognised as copies of one event.
 */
static void add_pebs_loads(const char *pmu, uint64_t latency, const char *level, text_list *events)
{
    AUTO_FREE char *loads = pmu_has_term(pmu, "ldlat")
                                ? text_format("%s/mem-loads,ldlat=%llu/", pmu, (unsigned long long)latency)
                                : text_format("%s/mem-loads/", pmu);
    vector_push(events, has_event(pmu, "mem-loads-aux")
                            ? text_format("{%s/mem-loads-aux/pp%s,%spp%s}", pmu, level, loads, level)
                            : text_format("%spp%s", loads, level));
}

static void add_pebs(const char *pmu, const struct memory_event_options *options, const char *level,
                     text_list *events)
{
    if (!has_event(pmu, "mem-loads"))
        return;
    if (!options->operations.skips_loads)
        add_pebs_loads(pmu, options->least_latency ?: DEFAULT_LATENCY, level, events);
    if (!options->operations.skips_stores && has_event(pmu, "mem-stores"))
        vector_push(events, text_format("%s/mem-stores/pp%s", pmu, level));
}

/* IBS cannot tell user space from the kernel. Newer kernels filter its samples in software, if asked. */
static bool add_ibs(uint64_t latency, const char *level, text_list *events, struct error *error)
{
    bool can_filter = pmu_has_term(IBS, "swfilt");
    if (*level && !can_filter)
        return FAIL(error, "-%s: this kernel cannot restrict AMD IBS to one privilege level", level);
    if (latency && !pmu_has_term(IBS, "ldlat"))
        return FAIL(error, "--ldlat: AMD IBS has no latency filter on this machine");
    AUTO_OUTPUT struct output terms = {0};
    if (latency)
        output_format(&terms, "ldlat=%llu", (unsigned long long)latency);
    if (can_filter)
        output_format(&terms, "%sswfilt=1", terms.size ? "," : "");
    vector_push(events, text_format(IBS "/%s/%s", output_string(&terms), level));
    return true;
}

bool memory_events_choose(const struct memory_event_options *options, text_list *events, struct error *error)
{
    const char *level = "";
    if (options->only_user != options->only_kernel)
        level = options->only_user ? "u" : "k";
    CLEANUP(text_list_free) text_list cores = {0};
    if (pmu_type(IBS) >= 0)
        return add_ibs(options->least_latency, level, events, error);
    pmu_list_cores(&cores);
    vector_each(pmu, &cores)
        add_pebs(*pmu, options, level, events);
    return true;
}

static bool check_ibs(struct memory_event_use use, struct error *error)
{
    AUTO_FREE char *cpu_id = proc_cpu_id();
    struct utsname kernel = {0};
    uname(&kernel);
    if (!cpu_reports_hitm(cpu_id))
        return FAIL(error,
                    "this CPU (AMD Zen 3) never reports a HITM, so its samples cannot show contention");
    if (!use.trusts_old_kernel && strverscmp(kernel.release, FIRST_KERNEL_WITH_IBS_ADDRESSES) < 0) {
        error_set(error, "AMD IBS gives no addresses before Linux " FIRST_KERNEL_WITH_IBS_ADDRESSES);
        return REMEDY(error, "If this kernel has that backported, use --source hardware.");
    }
    return true;
}

static bool explain_refusal(const struct event_spec *spec, const struct target *target, int cause,
                            struct error *error)
{
    if (!events_check_allowed(error))
        return false;
    if (cause == EOPNOTSUPP && spec->attr.precise_ip)
        return FAIL(error, "this machine cannot sample precisely (PEBS), as most virtual machines cannot");
    if (cause == ENXIO)
        return FAIL(error, "the hypervisor gives no access to the register that sets the least load latency");
    if (errno_is_permission(cause) || !errno_is_unsupported(cause))
        return event_explain_failure(spec, target, 0, cause, error);
    if (spec->attr.type == pmu_type(IBS) && !target->system_wide) {
        error_set(error, "this kernel offers AMD IBS only for whole CPUs");
        return REMEDY(error, "Add -a to use it.");
    }
    return FAIL(error, "the kernel refuses %s (%s)", spec->name, strerror(cause));
}

/* Opens one event or group on this thread or on one CPU, with the sample fields that drivers check. */
static bool check_group(const char *text, bool system_wide, struct error *error)
{
    CLEANUP(event_specs_free) event_specs specs = {0};
    CLEANUP(descriptors_close) int_vector descriptors = {0};
    struct target target = {.system_wide = system_wide, .cgroup = -1};
    if (!event_specs_parse(text, &specs, error))
        return false;
    int cpu = -1;
    if (system_wide)
        cpu = specs.items[0].cpus.count ? specs.items[0].cpus.items[0] : sched_getcpu();
    vector_each(spec, &specs) {
        spec->attr.sample_period = TRIAL_PERIOD;
        spec->attr.sample_type =
            PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
        spec->attr.disabled = !descriptors.count;
        /* Without the software filter, falling back to user space would only hide the missing permission. */
        spec->level_given |= spec->attr.type == pmu_type(IBS) && !pmu_has_term(IBS, "swfilt");
        int leader = descriptors.count ? descriptors.items[0] : -1;
        int descriptor = event_spec_open(spec, &target, system_wide ? -1 : 0, cpu, leader);
        if (descriptor < 0)
            return explain_refusal(spec, &target, errno, error);
        vector_push(&descriptors, descriptor);
    }
    return true;
}

/* On a hybrid CPU, samples from one kind of core alone would miss the contention on the other. */
static bool check_all_cores(struct error *error)
{
    CLEANUP(text_list_free) text_list cores = {0};
    pmu_list_cores(&cores);
    vector_each(pmu, &cores)
        if (!has_event(*pmu, "mem-loads"))
            return FAIL(error, "the PMU %s has no mem-loads event", *pmu);
    return true;
}

bool memory_events_check(const text_list *events, struct memory_event_use use, struct error *error)
{
    if (!events->count)
        return FAIL(error, "this machine has no hardware memory events (Intel PEBS or AMD IBS)");
    if (pmu_type(IBS) >= 0 ? !check_ibs(use, error) : !check_all_cores(error))
        return false;
    vector_each(event, events)
        if (!check_group(*event, use.system_wide, error))
            return false;
    return true;
}

bool memory_events_work(struct error *error)
{
    CLEANUP(text_list_free) text_list events = {0};
    return memory_events_choose(&(struct memory_event_options){0}, &events, error) &&
           memory_events_check(&events, (struct memory_event_use){0}, error);
}
