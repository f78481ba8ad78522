/*
 * Divides a target into the scopes that get counts of their own, such as its threads or its cores, and
 * measures perf's tool events (duration_time, user_time and system_time) in each.
 */
#pragma once

#include "kernel/events/counters.h"
#include "model/counts/counts.h"

/* A time that grows only while counting is on. All members are nanoseconds. */
struct tool_meter {
    uint64_t mark;             /* The value of the underlying clock when it was last read. */
    uint64_t total;            /* How much the clock has grown while counting was on, up to `mark`. */
    uint64_t latest, previous; /* `total` at the last two readings of the counters. */
    bool is_lost;              /* The clock is gone or went back, as happens when a process is reaped. */
};

struct scope {
    char *name; /* This and `number` are as in struct count_scope. */
    int number;
    int_vector parts; /* The indexes of its parts in each counter. */
    int_vector cpus;  /* It is empty unless the target is whole CPUs. */
    struct tool_meter tools[TOOL_EVENT_END];
};

struct scopes {
    VECTOR(struct scope) list;
    const struct target *target;
    enum count_split split;
    bool reads_cpu_time; /* user_time or system_time was asked for, and the target has them. */
};

/* A split by CPUs or groups of them needs a system-wide target. The counters must outlive the scopes. */
void scopes_open(struct scopes *scopes, const struct counters *counters, enum count_split split);
/* Reads the clocks of the tool events. If `was_counting` is set, the time since the last call counts. */
void scopes_advance_tools(struct scopes *scopes, uint64_t now, bool was_counting);
/*
 * Takes a reading of the tool events as of the last scopes_advance_tools, as counters_read does for the other
 * events.
 */
void scopes_read_tools(struct scopes *scopes);
uint64_t tool_meter_growth(const struct tool_meter *meter, enum counter_span span);
/* For how long counting was switched on. */
uint64_t scopes_counted_time(const struct scopes *scopes, enum counter_span span);
void scopes_close(struct scopes *scopes);
