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
/* A name, to be freed, for an event of which only the attributes are known. */
char *event_name_of(const struct perf_event_attr *attr);
