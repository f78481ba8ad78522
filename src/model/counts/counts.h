/* The results of `stat`: what a set of counters counted, and how long the runs took. */
#pragma once

#include "base/spread.h"
#include "base/vector.h"

#include "format/events.h"

enum count_state {
    COUNTED,
    COUNT_NEVER_RAN,
    COUNT_UNSUPPORTED,
    COUNT_FORBIDDEN,
    /*
     * The event does not exist in this scope, and is not shown. For example, an uncore event exists on only a
     * few CPUs.
     */
    COUNT_ABSENT,
};

struct count {
    char *name;
    const char *sysfs_name; /* borrowed; its name among the PMU's own events, or NULL */
    const char *unit;       /* borrowed, or NULL */
    const char *only_pmu;   /* borrowed; NULL unless the count covers just one kind of core */
    struct perf_event_attr attr;
    enum count_state state;
    bool has_fraction;         /* Its unit, such as Joules, is larger than one event. */
    size_t cpus;               /* On how many CPUs of its scope it counts, if the scope consists of CPUs. */
    struct spread value;       /* scaled up for the time that the event was multiplexed out */
    uint64_t enabled, running; /* nanoseconds, summed over the runs */
};

static inline bool count_is_scaled(const struct count *count)
{
    return count->state == COUNTED && count->running < count->enabled;
}

/* How the target is divided into scopes. */
enum count_split { SPLIT_NONE, SPLIT_BY_THREAD, SPLIT_BY_CPU, SPLIT_BY_CORE, SPLIT_BY_DIE, SPLIT_BY_SOCKET };

static inline bool split_groups_cpus(enum count_split split)
{
    return split >= SPLIT_BY_CORE;
}

/* A part of the target that has counts of its own, or the whole target. */
struct count_scope {
    char *name; /* A thread's command, or perf's name for a group of CPUs, such as "S0-D0-C1"; or NULL. */
    int number; /* The tid or the CPU, in a split by one of those. */
    VECTOR(struct count) list; /* Every scope has the same events in the same order. */
};

struct counts {
    enum count_split split;
    VECTOR(struct count_scope) scopes;
    struct spread elapsed; /* Nanoseconds from the end of a start delay to the end of a run or interval. */
    struct spread counted_time; /* The part of `elapsed` in which counting was switched on. */
    u64_vector run_times;       /* The elapsed time of each run. It is empty for an interval. */
    uint64_t since_start;       /* For an interval, the time from the start of counting to its end. */

    /* These are known only for a command, and cover its whole life. */
    struct spread user_time, system_time; /* nanoseconds */
    uint64_t peak_memory; /* The largest resident set of any one process in any run, in bytes. */
};

struct count_row {
    const struct count_scope *scope;
    const struct count *count;
};

/*
 * Steps through the counts that are to be shown, in perf's order. `position` starts at 0. Returns false after
 * the last one.
 */
bool counts_next_row(const struct counts *counts, size_t *position, struct count_row *row);

struct run_time_range {
    uint64_t least, median, most;
};

/* The range of the runs' elapsed times. There must be at least one run. */
struct run_time_range counts_time_range(const struct counts *counts);
void counts_free(struct counts *counts);
