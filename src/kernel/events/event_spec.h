/* perf's event syntax: "cycles:u", "{a,b}:S", "cpu/event=0x3c,period=1000/", "r1a8", "sched:*",
 * "mem:0x1000:w". */
#pragma once

#include "base/concession.h"
#include "base/error.h"
#include "base/vector.h"

#include <linux/perf_event.h>

enum choice { CHOICE_UNSAID, CHOICE_NO, CHOICE_YES };

struct event_spec {
    struct perf_event_attr attr; /* what to count, and what the terms and modifiers said */
    char *name;
    char *pmu;        /* or NULL */
    char *tracepoint; /* "system:name", or NULL */
    char *unit;       /* or NULL */
    char *call_graph; /* from the call-graph and stack-size terms, or NULL */
    char *filter;     /* or NULL */
    double scale;
    int_vector cpus; /* where it can be opened; none: anywhere */
    size_t leader;   /* the index of its group's leader, or its own */
    /*
     * An event that several PMUs count, as on a hybrid CPU, has a copy for each. The copies share this
     * number, which is 0 for any other event.
     */
    size_t copy_set;
    enum choice overwrite;
    bool level_given;          /* by :u, :k or :h */
    bool guest_given;          /* by :G or :H */
    bool most_precise;         /* :P */
    bool leader_samples;       /* :S */
    bool from_pattern;         /* it is one of several tracepoints that a wildcard matched */
    bool physical_is_optional; /* it may be opened without physical addresses */
    bool needs_cpu;            /* nothing keeps it to its `cpus`, unless it is opened on each of them */
    bool has_own_ring;         /* it has an AUX area, which only its own ring can carry */
    bool per_thread;           /* one event follows each thread across all CPUs */
    bool settled;              /* it has been opened once, so its attributes must not change */
    unsigned given_up;         /* a set of enum concession */
    uint64_t timer_period;     /* for a clock with a frequency: the period to open it with; else 0 */
    uint64_t config_given;     /* the bits of config that terms set */
};
typedef VECTOR(struct event_spec) event_specs;

/* Appends the events of one -e argument. */
bool event_specs_parse(const char *text, event_specs *specs, struct error *error);
void event_specs_remove(event_specs *specs, size_t index);
void event_specs_free(event_specs *specs);
/* Restricts an event to user space, and says so in its name. */
void event_spec_restrict_to_user(struct event_spec *spec);
/* Turns cycles into cpu-clock, with the same rate and privilege levels. */
void event_spec_replace_by_clock(struct event_spec *spec);
/* Whether it happens in the kernel alone, so that a count in user space would be a false 0. */
bool event_spec_is_kernel_only(const struct event_spec *spec);
