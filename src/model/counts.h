/* What a set of counters counted, and the ratios that follow. */
#pragma once

#include "base/spread.h"
#include "base/vector.h"

#include "format/events.h"

enum count_state { COUNTED, COUNT_NEVER_RAN, COUNT_UNSUPPORTED, COUNT_FORBIDDEN };

struct count {
    const char *name, *unit; /* borrowed; the unit may be NULL */
    struct perf_event_attr attr;
    enum count_state state;
    struct spread value;
    uint64_t enabled, running; /* summed over the runs */
};

struct counts {
    VECTOR(struct count) list;
    struct spread elapsed, user_time, system_time; /* nanoseconds; the last two only for a command */
    uint64_t since_start;                          /* of an interval's end */
};

struct ratio {
    double value;
    const char *unit; /* NULL: there is none */
};

struct ratio counts_ratio(const struct counts *counts, const struct count *count);
