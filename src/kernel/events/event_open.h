/* perf_event_open, with the fallbacks that differences between kernels and users call for. */
#pragma once

#include "kernel/events/event_spec.h"
#include "kernel/tasks/target.h"

/* The bare system call. Returns a descriptor, or -1 with errno set. */
int event_open(struct perf_event_attr *attr, int tid, int cpu, int group, unsigned long flags);

/*
 * Opens an event on one thread or CPU of a target. The first time, it drops the attributes that this kernel
 * lacks, and those that are refused and that the user did not ask for, such as kernel samples or precision.
 * It lists them in `spec->given_up`, and leaves the attributes as they worked. Returns a descriptor, or -1
 * with errno set.
 */
int event_spec_open(struct event_spec *spec, const struct target *target, int tid, int cpu, int group);

/* These two take the descriptors of one event, and skip those that are -1. */
void descriptors_enable(const int_vector *descriptors, bool enabled);
void descriptors_close(int_vector *descriptors);

/* These two classify an errno of perf_event_open. */
bool errno_is_permission(int cause);
bool errno_is_unsupported(int cause);

/*
 * Whether this user can open the first event of `text`, on any PMU that has it: on the calling thread, or
 * with `system_wide` on a CPU. If not, errno says why.
 */
bool event_is_available(const char *text, bool system_wide, bool sampling);
/* Returns the time on the clock that events use by default, or 0 if no event can be opened. */
uint64_t event_clock_read(void);
