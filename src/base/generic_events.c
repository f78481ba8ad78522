#include "base/generic_events.h"

#include "base/text.h"

#include <stdio.h>
#include <strings.h>

#define HARDWARE(config, name, alias)                                                                        \
    {                                                                                                        \
        PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config, name, alias                                              \
    }
#define SOFTWARE(config, name, alias)                                                                        \
    {                                                                                                        \
        PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config, name, alias                                              \
    }

static const struct generic_event simple_events[] = {
    HARDWARE(CPU_CYCLES, "cycles", "cpu-cycles"),
    HARDWARE(INSTRUCTIONS, "instructions", NULL),
    HARDWARE(CACHE_REFERENCES, "cache-references", NULL),
    HARDWARE(CACHE_MISSES, "cache-misses", NULL),
    HARDWARE(BRANCH_INSTRUCTIONS, "branches", "branch-instructions"),
    HARDWARE(BRANCH_MISSES, "branch-misses", NULL),
    HARDWARE(BUS_CYCLES, "bus-cycles", NULL),
    HARDWARE(STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend", "idle-cycles-frontend"),
    HARDWARE(STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "idle-cycles-backend"),
    HARDWARE(REF_CPU_CYCLES, "ref-cycles", NULL),
    SOFTWARE(CPU_CLOCK, "cpu-clock", NULL),
    SOFTWARE(TASK_CLOCK, "task-clock", NULL),
    SOFTWARE(PAGE_FAULTS, "page-faults", "faults"),
    SOFTWARE(CONTEXT_SWITCHES, "context-switches", "cs"),
    SOFTWARE(CPU_MIGRATIONS, "cpu-migrations", "migrations"),
    SOFTWARE(PAGE_FAULTS_MIN, "minor-faults", NULL),
    SOFTWARE(PAGE_FAULTS_MAJ, "major-faults", NULL),
    SOFTWARE(ALIGNMENT_FAULTS, "alignment-faults", NULL),
    SOFTWARE(EMULATION_FAULTS, "emulation-faults", NULL),
    SOFTWARE(DUMMY, "dummy", NULL),
    SOFTWARE(CGROUP_SWITCHES, "cgroup-switches", NULL),
};

static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
/* By operation, then by result. */
static const char *const cache_outcomes[] = {"loads",        "load-misses", "stores",
                                             "store-misses", "prefetches",  "prefetch-misses"};

bool generic_event_at(size_t index, struct generic_event *event)
{
    if (index < COUNT_OF(simple_events)) {
        *event = simple_events[index];
        return true;
    }
    index -= COUNT_OF(simple_events);
    size_t cache = index / COUNT_OF(cache_outcomes), outcome = index % COUNT_OF(cache_outcomes);
    if (cache >= COUNT_OF(caches))
        return false;
    *event = (struct generic_event){.type = PERF_TYPE_HW_CACHE,
                                    .config = cache | outcome / 2 << 8 | outcome % 2 << 16};
    snprintf(event->name, sizeof event->name, "%s-%s", caches[cache], cache_outcomes[outcome]);
    return true;
}

bool generic_event_find(const char *name, struct generic_event *event)
{
    for (size_t i = 0; generic_event_at(i, event); i++)
        if (strcasecmp(name, event->name) == 0 || (event->alias && text_equal(name, event->alias)))
            return true;
    return false;
}

char *event_name_pmu(const char *name)
{
    size_t length = strcspn(name, "/:");
    if (name[length] != '/' || !strchr(name + length + 1, '/'))
        return NULL;
    char *pmu = text_copy_part(name, length);
    struct generic_event generic;
    if (!generic_event_find(pmu, &generic))
        return pmu;
    free(pmu); /* It was an event with terms, such as "cycles/period=1000/". */
    return NULL;
}

/* A recording does not say which of its PMUs belong to cores, but the drivers name those alike. */
static bool is_core_pmu(const char *pmu)
{
    static const char *const prefixes[] = {"cpu_", "armv7_", "armv8_", "armv9_", "apple_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_after(pmu, prefixes[i]))
            return true;
    return false;
}

char *event_name_without_core_pmu(const char *name)
{
    AUTO_FREE char *pmu = event_name_pmu(name);
    if (!pmu || !is_core_pmu(pmu))
        return text_copy(name);
    const char *terms = name + strlen(pmu) + 1, *modifiers = strrchr(name, '/') + 1;
    bool needs_colon = *modifiers && *modifiers != ':';
    return text_format("%.*s%s%s", (int)(modifiers - 1 - terms), terms, needs_colon ? ":" : "", modifiers);
}

bool event_name_is_modifiers(const char *after_colon)
{
    return !after_colon[strspn(after_colon, "ukhIGHpPSDWeb")];
}

static void append_base_name(struct output *name, const struct perf_event_attr *attr)
{
    struct generic_event generic;
    /* On hybrid machines the upper half of config names the PMU. */
    for (size_t i = 0; generic_event_at(i, &generic); i++) {
        if (generic.type == attr->type && generic.config == (uint32_t)attr->config) {
            output_text(name, generic.name);
            return;
        }
    }
    if (attr->type == PERF_TYPE_RAW)
        output_format(name, "r%llx", attr->config);
    else if (attr->type == PERF_TYPE_TRACEPOINT)
        output_format(name, "tracepoint-%llu", attr->config);
    else if (attr->type == PERF_TYPE_BREAKPOINT)
        output_format(name, "mem:0x%llx", attr->bp_addr);
    else
        output_format(name, "pmu-%u/config=0x%llx/", attr->type, attr->config);
}

char *event_name_of(const struct perf_event_attr *attr)
{
    AUTO_OUTPUT struct output name = {0};
    append_base_name(&name, attr);
    const char *level = "";
    if (attr->exclude_kernel != attr->exclude_user)
        level = attr->exclude_kernel ? "u" : "k";
    if (*level || attr->precise_ip)
        output_format(&name, ":%s%.*s", level, (int)attr->precise_ip, "ppp");
    return text_copy(output_string(&name));
}
