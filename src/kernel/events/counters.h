/* Counting events on a target, without sampling. */
#pragma once

#include "kernel/events/event_open.h"

enum counter_state { COUNTER_OPEN, COUNTER_UNSUPPORTED, COUNTER_FORBIDDEN };

struct counter_reading {
    uint64_t value, enabled, running;
};

/* One event on one thread, one CPU, or one thread on one CPU. */
struct counter_part {
    int descriptor; /* -1 where the event could not be opened */
    struct counter_reading latest, previous;
};

struct counter {
    enum counter_state state;
    const struct event_spec *spec;
    VECTOR(struct counter_part) parts; /* by thread, then by CPU if the counters are opened on each */
};

struct counters {
    VECTOR(struct counter) list; /* one for each spec */
    const struct target *target;
    bool by_cpu;
    /*
     * A thread's event is enabled wherever the thread runs, also on CPUs where the event cannot count. To
     * tell that from multiplexing, this software event measures each thread's time on each CPU. It has no
     * parts if every event can count everywhere.
     */
    struct counter residency;
};

/* What an event did over some time. The amounts of several events can be added. */
struct counter_amount {
    double counted;     /* as the kernel gave it */
    double scaled;      /* with each part scaled up for the time that it was multiplexed out */
    uint64_t enabled;   /* nanoseconds on CPUs where it could count */
    uint64_t running;   /* nanoseconds in which it did */
    uint64_t never_ran; /* of `enabled`, that of the parts that had no turn, and so are missing in `scaled` */
    bool uses_residency; /* `enabled` was derived from the residency event */
};

enum counter_span { SINCE_START, SINCE_PREVIOUS_READING };

/*
 * Fails only if nothing can be counted at all. A command's counters start at its exec; others need enabling.
 * The specs and the target must outlive the counters.
 */
bool counters_open(struct counters *counters, event_specs *specs, const struct target *target,
                   struct error *error);
void counters_enable(const struct counters *counters);
/* Whether the target includes a CPU on which the event cannot count. */
bool counters_has_cpu_without(const struct counters *counters, const struct event_spec *spec);
void counters_read(struct counters *counters);
/* For how long the target's threads have run with counters up to now, whether or not they were multiplexed.
 */
uint64_t counters_enabled_time(const struct counters *counters);
/* Adds what one counter did, up to the latest reading, to `sum`. Values are in the event's unit. */
void counters_add_amount(const struct counters *counters, size_t index, enum counter_span span,
                         struct counter_amount *sum);
/* The best estimate of the true count. If that is what was counted, `enabled` is made equal to `running`. */
double counter_amount_estimate(struct counter_amount *amount);
void counters_close(struct counters *counters);
