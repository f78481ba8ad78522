/* Counting events on a target, without sampling. */
#pragma once

#include "kernel/event_open.h"

enum counter_state { COUNTER_OPEN, COUNTER_UNSUPPORTED, COUNTER_FORBIDDEN };

struct counter_reading {
    uint64_t value, enabled, running;
};

struct counter {
    enum counter_state state;
    bool scales; /* time enabled but not running means multiplexing, not that the task ran on another CPU */
    int_vector descriptors;              /* by thread and CPU; -1 where it could not be opened */
    VECTOR(struct counter_reading) last; /* likewise */
};

struct counters {
    VECTOR(struct counter) list; /* one for each spec */
};

/* What an event did between two readings. */
struct counter_growth {
    double value; /* scaled up for the time that it was multiplexed away */
    uint64_t enabled, running;
};

/* Fails only if nothing can be counted at all. A command's counters start at its exec; others need enabling.
 */
bool counters_open(struct counters *counters, event_specs *specs, const struct target *target,
                   struct error *error);
void counters_enable(const struct counters *counters);
/* Since the last call. */
struct counter_growth counter_read(struct counter *counter);
void counters_close(struct counters *counters);
