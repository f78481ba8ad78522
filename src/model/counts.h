/* The results of `stat`: what a set of counters counted, and the ratios that follow from that. */
#pragma once

#include "base/spread.h"
#include "base/vector.h"

#include "format/events.h"

enum count_state { COUNTED, COUNT_NEVER_RAN, COUNT_UNSUPPORTED, COUNT_FORBIDDEN };

struct count {
    char *name;
    const char *unit;     /* borrowed, or NULL */
    const char *only_pmu; /* borrowed; NULL unless the count covers just one kind of core */
    struct perf_event_attr attr;
    enum count_state state;
    struct spread value;       /* scaled up for the time that the event was multiplexed out */
    uint64_t enabled, running; /* nanoseconds, summed over the runs */
};

static inline bool count_is_scaled(const struct count *count)
{
    return count->state == COUNTED && count->running < count->enabled;
}

struct counts {
    VECTOR(struct count) list;
    struct spread elapsed, user_time, system_time; /* nanoseconds; the last two only for a command */
    uint64_t since_start; /* for an interval, the time from the start of counting to its end */
};

struct ratio {
    double value;
    const char *unit; /* NULL if there is no ratio */
    bool is_scaled;   /* One of its two counts was scaled up for multiplexing. */
};

/* The figure that is shown beside a count, such as instructions per cycle. */
struct ratio counts_ratio(const struct counts *counts, const struct count *count);
void counts_free(struct counts *counts);
