/* The events that sample memory accesses on this machine, as sysfs describes it. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct memory_event_options {
    uint64_t least_latency; /* in cycles; 0: the default */
    bool only_user, only_kernel;
};

/* Appends them in the syntax of -e; none if the machine has none. Fails if they cannot do what is asked. */
bool memory_events_choose(const struct memory_event_options *options, text_list *events, struct error *error);
