/* Opens and reads the counters of a target, without sampling, and corrects their values for multiplexing. */
#pragma once

#include "kernel/events/event_open.h"

enum counter_state { COUNTER_OPEN, COUNTER_UNSUPPORTED, COUNTER_FORBIDDEN };

/* What read() returns for a counter. The two times are in nanoseconds. */
struct counter_reading {
    uint64_t value, enabled, running;
};

/* One event on one thread, one CPU, or one thread on one CPU. */
struct counter_part {
    int descriptor; /* It is -1 where the event could not be opened. */
    struct counter_reading latest, previous;
};

struct counter {
    enum counter_state state;
    const struct event_spec *spec;
    VECTOR(struct counter_part) parts; /* They are ordered by thread, and then by CPU if `by_cpu` is set. */
};

struct counters {
    VECTOR(struct counter) list; /* There is one for each event spec. */
    const struct target *target;
    /* Each of these has an empty message if there was no such refusal. */
    struct error first_refusal;   /* Why the first counter of the list was refused. */
    struct error first_forbidden; /* The same for the first one that this user may not open. */
    bool by_cpu;                  /* Each event is opened once on each CPU, rather than once for all CPUs. */
    /*
     * A thread's event is enabled wherever the thread runs, also on CPUs where the event cannot count. To
     * tell that from multiplexing, this software event measures each thread's time on each CPU. It has no
     * parts if every event can count everywhere.
     */
    struct counter residency;
};

/* What an event did over some time. The amounts of several events can be added. */
struct counter_amount {
    double counted;      /* The value as the kernel gave it. */
    double scaled;       /* The value with each part scaled up for the time in which it had no counter. */
    uint64_t enabled;    /* The nanoseconds that it was enabled on CPUs where it can count. */
    uint64_t running;    /* The nanoseconds in which it counted. */
    uint64_t never_ran;  /* The share of `enabled` of the parts that never counted, which `scaled` lacks. */
    bool uses_residency; /* `enabled` was derived from the residency event. */
};

enum counter_span { SINCE_START, SINCE_PREVIOUS_READING };

/*
 * Fails if an event is refused for an unexpected reason. If the machine lacks it or the user may not count
 * it, its counter only gets that state. Counting begins at the command's exec if `from_exec` is set, and
 * otherwise with counters_enable. The specs and the target must outlive the counters.
 */
bool counters_open(struct counters *counters, event_specs *specs, const struct target *target, bool from_exec,
                   struct error *error);
bool counters_any_open(const struct counters *counters);
void counters_enable(const struct counters *counters, bool enabled);
/* A counter's parts are ordered by thread, with this many for each. */
size_t counters_parts_per_thread(const struct counters *counters);
bool counter_may_count_on(const struct event_spec *spec, int cpu);
/* Whether the target includes a CPU on which the event cannot count. */
bool counters_has_cpu_without(const struct counters *counters, const struct event_spec *spec);
/* Takes a new reading of every counter. The one before becomes the previous reading. */
void counters_read(struct counters *counters);
/*
 * For how long the target's threads have run with counters up to now, whether or not they were multiplexed.
 */
uint64_t counters_enabled_time(const struct counters *counters);
/*
 * Adds what some parts of one counter did, up to the latest reading, to `sum`. Values are in the event's
 * unit.
 */
void counters_add_amount(const struct counters *counters, size_t index, const int_vector *parts,
                         enum counter_span span, struct counter_amount *sum);
/* The best estimate of the true count. If that is what was counted, `enabled` is made equal to `running`. */
double counter_amount_estimate(struct counter_amount *amount);
void counters_close(struct counters *counters);
