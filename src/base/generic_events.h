/* The names of the kernel's generic events, which both the event syntax and recordings use. */
#pragma once

#include "base/memory.h"

#include <linux/perf_event.h>

struct generic_event {
    uint32_t type;
    uint64_t config;
    char name[40];
    const char *alias; /* or NULL */
};

/* The hardware, software and cache events in turn; false past the last. */
bool generic_event_at(size_t index, struct generic_event *event);
bool generic_event_find(const char *name, struct generic_event *event);

static inline bool attr_is_generic_hardware(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* The type of the PMU that the upper half of a generic event's config names, as on a hybrid CPU; or 0. */
static inline uint32_t attr_extended_type(const struct perf_event_attr *attr)
{
    return attr_is_generic_hardware(attr) ? (uint32_t)(attr->config >> PERF_PMU_TYPE_SHIFT) : 0;
}

/*
 * Returns "cpu_core" for "cpu_core/cycles/u", or NULL if the name does not begin with a PMU. The caller frees
 * it.
 */
char *event_name_pmu(const char *name);
/* Returns "cycles:u" for "cpu_core/cycles/u". The name of any PMU but a core's stays. The caller frees it. */
char *event_name_without_core_pmu(const char *name);
/* Whether this is the "ppu" of "cycles:ppu", and not the "sched_switch" of "sched:sched_switch". */
bool event_name_is_modifiers(const char *after_colon);
/* Makes up a name for an event of which only the attributes are known. The caller frees it. */
char *event_name_of(const struct perf_event_attr *attr);
