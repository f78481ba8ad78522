/*
 * Parses perf's event syntax into attributes. Examples are "cycles:u", "{a,b}:S",
 * "cpu/event=0x3c,period=1000/", "r1a8", "sched:*" and "mem:0x1000:w".
 */
#pragma once

#include "base/concession.h"
#include "base/error.h"
#include "base/vector.h"

#include <linux/perf_event.h>

/* A setting that the user may have switched on or off, or left alone. */
enum choice { CHOICE_UNSAID, CHOICE_NO, CHOICE_YES };

/* perf's tool events, which `stat` measures itself instead of asking a PMU. */
enum tool_event { NOT_A_TOOL_EVENT, TOOL_DURATION, TOOL_USER_TIME, TOOL_SYSTEM_TIME, TOOL_EVENT_END };
extern const char *const tool_event_names[TOOL_EVENT_END];

struct event_spec {
    struct perf_event_attr attr; /* What to count, with the effect of the terms and modifiers. */
    char *name;
    char *pmu;        /* The name of its PMU in sysfs, or NULL. */
    char *sysfs_name; /* Its name among the PMU's events in sysfs, or NULL. */
    char *tracepoint; /* "system:name", or NULL for another kind of event. */
    char *unit;       /* The unit that sysfs gives for its count, or NULL. */
    /* The call-graph or stack-size term in the syntax of --call-graph, or NULL. */
    char *call_graph;
    char *filter;    /* The value of --filter, or NULL. */
    double scale;    /* The factor that converts its count to `unit`. */
    int_vector cpus; /* The CPUs on which it can be opened. It is empty if any will do. */
    size_t leader;   /* The index of its group's leader, or its own. */
    /*
     * An event that several PMUs count, as on a hybrid CPU, has a copy for each. The copies share this
     * number, which is 0 for any other event.
     */
    size_t copy_set;
    enum tool_event tool; /* Such an event is opened as a dummy, so that it can stand in any list or group. */
    enum choice overwrite;     /* The overwrite or no-overwrite term. */
    bool level_given;          /* The user gave :u, :k or :h. */
    bool guest_given;          /* The user gave :G or :H. */
    bool most_precise;         /* The user gave :P. */
    bool leader_samples;       /* The user gave :S. */
    bool from_pattern;         /* It is one of several tracepoints that a wildcard matched. */
    bool physical_is_optional; /* It may be opened without physical addresses. */
    /* It must be opened on each of its `cpus`, or it would count on others too. */
    bool needs_cpu;
    bool has_own_ring;     /* It has an AUX area, so it cannot share the ring of other events. */
    bool per_thread;       /* One event follows each thread across all CPUs. */
    bool settled;          /* It has been opened once, so its attributes must not change. */
    unsigned given_up;     /* The attributes that it had to drop, as bits of `enum concession`. */
    uint64_t timer_period; /* For a clock with a frequency, the period to open it with. Otherwise 0. */
    uint64_t config_given; /* The bits of `attr.config` that terms have set. */
};
typedef VECTOR(struct event_spec) event_specs;

/* Appends the events of one -e argument. */
bool event_specs_parse(const char *text, event_specs *specs, struct error *error);
void event_specs_remove(event_specs *specs, size_t index);
void event_specs_free(event_specs *specs);
/* Applies --all-user or --all-kernel, if one was given. They override the modifiers, and change no name. */
bool event_specs_restrict(event_specs *specs, bool only_user, bool only_kernel, struct error *error);
/* Restricts an event to user space, and says so in its name. */
void event_spec_restrict_to_user(struct event_spec *spec);
/* Turns cycles into cpu-clock, with the same rate and privilege levels. */
void event_spec_replace_by_clock(struct event_spec *spec);
/* Whether the event happens only in the kernel, so that counting it in user space would give a false 0. */
bool event_spec_is_kernel_only(const struct event_spec *spec);
