/*
 * Chooses the hardware events that sample memory accesses on this machine, and checks that they can show
 * contention.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct memory_operations {
    bool skips_loads, skips_stores;
};

struct memory_event_options {
    struct memory_operations operations; /* Only PEBS has separate events for loads and stores. */
    uint64_t least_latency;              /* In cycles. 0 means the default. */
    bool only_user, only_kernel;
};

/*
 * Appends the events that sysfs offers, in the syntax of -e; none if the machine has none. Fails if they
 * cannot do what the options ask.
 */
bool memory_events_choose(const struct memory_event_options *options, text_list *events, struct error *error);

struct memory_event_use {
    bool system_wide;
    bool trusts_old_kernel; /* The user has said that this old kernel has newer features backported. */
};

/*
 * Whether the chosen events can show contention: the CPU and the kernel must report HITMs, and every event
 * must open with its whole group, at full precision. If not, says why. sysfs is not enough, because a
 * virtual machine lists events that it cannot open.
 */
bool memory_events_check(const text_list *events, struct memory_event_use use, struct error *error);
/*
 * Calls memory_events_choose and memory_events_check, for c2c's default options and a process of this user.
 */
bool memory_events_work(struct error *error);
