/* The rules of Linux 6.12's PMU drivers and of older kernels. Comments name the function that has each. */
#include "stand_in.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    FORMAT_LOST = 1 << 4,
    EVENT_AND_UMASK = 0xffff,
    INTEL_MEM_LOADS = 0x01cd,
    INTEL_MEM_LOADS_AUX = 0x8203,
    INTEL_MEM_STORES = 0x02cd,
    INTEL_SLOTS = 0x0400,
    INTEL_FIRST_METRIC = 0x8000, /* The others follow in steps of 1 in the umask. */
    INTEL_METRICS = 8,
    IBS_PERIOD_STEP = 16,
    AMD_CYCLES = 0x76,
    AMD_RETIRED_OPS = 0xc1,
    ARM_CYCLES = 0x11,
    ARM_INSTRUCTIONS = 0x08,
    APPLE_CYCLES = 0x02,
    APPLE_INSTRUCTIONS = 0x8c,
    NOT_GENERIC = -1,
};

bool pmu_has_trait(const struct pmu *pmu, const char *trait)
{
    char word[64];
    snprintf(word, sizeof word, ",%s,", trait);
    return strstr(pmu->traits, word);
}

static bool is_driver(const struct pmu *pmu, const char *driver)
{
    return strcmp(pmu->driver, driver) == 0;
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* perf_copy_attr refuses every bit that it does not know yet. */
int core_check_attributes(const struct perf_event_attr *attr)
{
    const struct {
        int since;
        bool is_used;
    } features[] = {
        {LINUX(5, 1), attr->ksymbol || attr->bpf_event},
        {LINUX(5, 7), attr->cgroup || attr->sample_type & PERF_SAMPLE_CGROUP},
        {LINUX(5, 9), attr->text_poke},
        {LINUX(5, 11), attr->sample_type & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)},
        {LINUX(5, 12), attr->build_id || attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT},
        {LINUX(5, 13), attr->inherit_thread || attr->remove_on_exec || attr->sigtrap},
        {LINUX(6, 0), attr->read_format & FORMAT_LOST},
        {LINUX(6, 12), attr->inherit && attr->sample_type & PERF_SAMPLE_READ}, /* perf_event_alloc */
    };
    for (size_t i = 0; i < sizeof features / sizeof *features; i++)
        if (features[i].is_used && machine.kernel < features[i].since)
            return EINVAL;
    return 0;
}

/* Which of the PERF_COUNT_HW events this is, also if it was given by its code. */
static int generic_meaning(const struct event *event)
{
    uint32_t config = (uint32_t)event->attr.config;
    if (event->attr.type == PERF_TYPE_HARDWARE)
        return (int)config;
    bool is_arm = is_driver(event->pmu, "arm"), is_apple = is_driver(event->pmu, "apple");
    if (event->attr.type == PERF_TYPE_HW_CACHE || !(is_arm || is_apple))
        return NOT_GENERIC;
    if (config == (is_arm ? ARM_CYCLES : APPLE_CYCLES))
        return PERF_COUNT_HW_CPU_CYCLES;
    return config == (is_arm ? ARM_INSTRUCTIONS : APPLE_INSTRUCTIONS) ? PERF_COUNT_HW_INSTRUCTIONS
                                                                      : NOT_GENERIC;
}

/* Which top-down metric this is, in the order of the PERF_METRICS register; or -1. */
static int metric_index(const struct event *event)
{
    uint64_t config = event->attr.config, index = (config - INTEL_FIRST_METRIC) >> 8;
    bool is_metric = !is_generic(&event->attr) && !(config & 0xff) && index < INTEL_METRICS;
    return is_metric && pmu_has_trait(event->pmu, "perf-metrics") ? (int)index : -1;
}

static bool is_slots(const struct event *event)
{
    return event->pmu && pmu_has_trait(event->pmu, "perf-metrics") && event->attr.config == INTEL_SLOTS;
}

/* The counters that a set of events on one PMU asks for. */
struct demand {
    unsigned fixed; /* a bit for each PERF_COUNT_HW event whose own counter is taken */
    int general;
    int first_counter; /* events that only counter 0 can serve */
};

static void add_demand(struct demand *demand, const struct event *event)
{
    const struct pmu *pmu = event->pmu;
    if (is_slots(event) || metric_index(event) >= 0)
        return;
    int meaning = generic_meaning(event);
    bool is_intel = is_driver(pmu, "intel");
    bool has_fixed = (meaning == PERF_COUNT_HW_CPU_CYCLES && !is_driver(pmu, "amd")) ||
                     (meaning == PERF_COUNT_HW_INSTRUCTIONS && (is_intel || is_driver(pmu, "apple"))) ||
                     (meaning == PERF_COUNT_HW_REF_CPU_CYCLES && is_intel);
    /* glc_get_event_constraints, tnt_get_event_constraints and intel_glc_pebs_event_constraints */
    bool is_most_precise = event->attr.precise_ip == 3 && meaning != PERF_COUNT_HW_INSTRUCTIONS;
    bool samples_stores =
        event->attr.precise_ip && (event->attr.config & EVENT_AND_UMASK) == INTEL_MEM_STORES;
    if ((is_most_precise || samples_stores) && pmu_has_trait(pmu, "ppp-needs-counter-0")) {
        demand->first_counter++;
        demand->general++;
    } else if (has_fixed && !(demand->fixed >> meaning & 1)) {
        demand->fixed |= 1U << meaning;
    } else {
        demand->general++;
    }
}

/* validate_group in each driver, and "different HW PMUs" in perf_event_open. */
static int check_group(const struct event *event)
{
    struct demand demand = {0};
    add_demand(&demand, event);
    for (const struct event *other = open_events; other; other = other->next) {
        if (other->leader != event->leader || !other->pmu)
            continue;
        if (other->pmu != event->pmu)
            return EINVAL;
        add_demand(&demand, other);
    }
    return demand.general > event->pmu->counters || demand.first_counter > 1 ? EINVAL : 0;
}

static bool group_has_code(const struct event *event, uint64_t code)
{
    for (const struct event *other = open_events; other; other = other->next)
        if (other->leader == event->leader && other->pmu && (other->attr.config & EVENT_AND_UMASK) == code)
            return true;
    return false;
}

/* Each driver's table of generic events. */
static int check_generic(const struct event *event)
{
    uint64_t config = machine.kernel < LINUX(5, 13) ? event->attr.config : (uint32_t)event->attr.config;
    if (is_driver(event->pmu, "apple"))
        return event->attr.type == PERF_TYPE_HARDWARE && config <= PERF_COUNT_HW_INSTRUCTIONS ? 0 : ENOENT;
    if (event->attr.type == PERF_TYPE_HW_CACHE)
        return (config & 0xff) == PERF_COUNT_HW_CACHE_NODE ? ENOENT : 0;
    if (config >= PERF_COUNT_HW_MAX)
        return EINVAL;
    bool is_stall =
        config == PERF_COUNT_HW_STALLED_CYCLES_FRONTEND || config == PERF_COUNT_HW_STALLED_CYCLES_BACKEND;
    if (is_driver(event->pmu, "intel"))
        return is_stall ? ENOENT : 0;
    return config == PERF_COUNT_HW_REF_CPU_CYCLES ? ENOENT : 0;
}

/* x86_pmu_hw_config, x86_pmu_extra_regs and intel_pmu_hw_config */
static int check_intel(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->precise_ip > event->pmu->precision)
        return EOPNOTSUPP;
    if (attr->precise_ip && !attr->sample_period)
        return EINVAL;
    if (metric_index(event) >= 0 && (!is_slots(event->leader) || attr->sample_period))
        return EINVAL;
    if (is_generic(attr) || (attr->config & EVENT_AND_UMASK) != INTEL_MEM_LOADS)
        return 0;
    if (pmu_has_trait(event->pmu, "no-latency-msr"))
        return ENXIO;
    /* glc_get_event_constraints: loads cannot use counter 0, so no counter is left for them. */
    if (attr->precise_ip == 3 && pmu_has_trait(event->pmu, "ppp-needs-counter-0"))
        return EINVAL;
    bool needs_aux = pmu_has_trait(event->pmu, "loads-need-aux") && attr->sample_type & PERF_SAMPLE_DATA_SRC;
    return needs_aux && !group_has_code(event, INTEL_MEM_LOADS_AUX) ? ENODATA : 0;
}

/* perf_ibs_init, and PERF_PMU_CAP_NO_EXCLUDE in perf_try_init_event */
static int check_ibs(const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    bool excludes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
                    attr->exclude_host || attr->exclude_guest;
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return EOPNOTSUPP;
    /* Before Linux 6.2, IBS had no context for tasks. Since 6.14, it can filter by privilege level. */
    if (event->tid >= 0 && machine.kernel < LINUX(6, 2))
        return EINVAL;
    if (pmu_has_trait(event->pmu, "software-filter") && attr->config2 & 1)
        excludes = attr->exclude_idle || attr->exclude_host || attr->exclude_guest;
    bool is_valid_period = attr->sample_period && (attr->freq || attr->sample_period % IBS_PERIOD_STEP == 0);
    return excludes || !is_valid_period ? EINVAL : 0;
}

/* amd_pmu_hw_config and forward_event_to_ibs: a precise event is IBS, or nothing. */
static int check_amd(struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (!attr->precise_ip)
        return 0;
    if (attr->precise_ip > event->pmu->precision)
        return EOPNOTSUPP;
    bool is_forwarded = attr->type == PERF_TYPE_HARDWARE
                            ? attr->config == PERF_COUNT_HW_CPU_CYCLES
                            : attr->config == AMD_CYCLES || attr->config == AMD_RETIRED_OPS;
    for (int i = 0; is_forwarded && i < machine.pmu_count; i++) {
        if (is_driver(&machine.pmus[i], "ibs")) {
            event->pmu = &machine.pmus[i];
            return check_ibs(event);
        }
    }
    return ENOENT;
}

/* armpmu_event_init, armv8pmu_set_event_filter and m1_pmu_set_event_filter. They ignore precise_ip. */
static int check_arm(const struct event *event)
{
    if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
        return EOPNOTSUPP;
    if (is_driver(event->pmu, "apple"))
        return event->attr.exclude_guest ? 0 : EOPNOTSUPP;
    return event->attr.exclude_idle ? EOPNOTSUPP : 0;
}

static bool is_arm_family(const struct pmu *pmu)
{
    return is_driver(pmu, "arm") || is_driver(pmu, "apple");
}

/* One driver's event_init. ENOENT also means that the event may be another driver's. */
static int try_pmu(struct event *event, const struct pmu *pmu)
{
    const struct perf_event_attr *attr = &event->attr;
    bool is_core = !is_driver(pmu, "ibs") && !is_driver(pmu, "trace");
    bool takes_type = attr->type == pmu->type || (is_core && is_generic(attr)) ||
                      (is_arm_family(pmu) && attr->type == PERF_TYPE_RAW);
    if (!takes_type || (event->cpu != ANY_CPU && pmu->only_cpu != ANY_CPU && event->cpu != pmu->only_cpu))
        return ENOENT;
    event->pmu = pmu;
    int refusal = 0;
    if (is_driver(pmu, "intel"))
        refusal = check_intel(event);
    else if (is_driver(pmu, "amd"))
        refusal = check_amd(event);
    else if (is_driver(pmu, "ibs"))
        refusal = check_ibs(event);
    else if (is_arm_family(pmu))
        refusal = check_arm(event);
    if (!refusal && is_generic(attr))
        refusal = check_generic(event);
    return refusal ?: check_group(event);
}

/* PERF_PMU_CAP_EXTENDED_HW_TYPE: the upper half of a generic event's config may name the PMU. */
static bool takes_extended_type(const struct pmu *pmu)
{
    if (is_arm_family(pmu))
        return machine.kernel >= LINUX(6, 6);
    return pmu->type == PERF_TYPE_RAW || pmu->only_cpu != ANY_CPU;
}

/* perf_init_event */
int driver_accept(struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (!is_generic(attr) && attr->type != PERF_TYPE_RAW && attr->type < PERF_TYPE_MAX)
        return 0;
    uint32_t named = is_generic(attr) && machine.kernel >= LINUX(5, 13) ? (uint32_t)(attr->config >> 32) : 0;
    for (int i = 0; i < machine.pmu_count; i++) {
        const struct pmu *pmu = &machine.pmus[i];
        if (named && (named != pmu->type || !takes_extended_type(pmu)))
            continue;
        int refusal = try_pmu(event, pmu);
        if (refusal != ENOENT)
            return refusal;
    }
    return ENOENT;
}

/* The kernel rotates the groups, so over time each event has an equal share of the counters. */
double driver_share_of_time(const struct event *event)
{
    struct demand demand = {0};
    for (const struct event *other = open_events; other; other = other->next)
        if (other->pmu == event->pmu && other->tid == event->tid && other->cpu == event->cpu)
            add_demand(&demand, other);
    int counters = event->pmu->counters;
    double share = demand.general > counters ? (double)counters / demand.general : 1;
    if (event->leader->attr.pinned)
        return 1;
    if (pmu_has_trait(event->pmu, "counters-taken"))
        return 0;
    return demand.first_counter > 1 && share * demand.first_counter > 1 ? 1.0 / demand.first_counter : share;
}

/* Every program runs 2 instructions a cycle, of which a quarter are branches, of which 1% miss. */
double driver_rate(const struct event *event)
{
    /* The periods in the samples are nanoseconds, and the count must agree with them. */
    if (event->leader->attr.sample_period)
        return 1;
    static const double slots_of_metric[INTEL_METRICS] = {0.4, 0.1, 0.2, 0.3, 0.05, 0.08, 0.15, 0.25};
    if (metric_index(event) >= 0)
        return slots_of_metric[metric_index(event)];
    switch (generic_meaning(event)) {
    case PERF_COUNT_HW_CPU_CYCLES:
        return event->pmu->gigahertz;
    case PERF_COUNT_HW_INSTRUCTIONS:
        return event->pmu->gigahertz * 2;
    case PERF_COUNT_HW_BRANCH_INSTRUCTIONS:
        return event->pmu->gigahertz / 2;
    case PERF_COUNT_HW_BRANCH_MISSES:
        return event->pmu->gigahertz / 200;
    default:
        return 1;
    }
}
