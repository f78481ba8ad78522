/*
 * Defines `struct wall`, for the files of this folder only. wall.c adds up the threads' intervals in entries,
 * one for each distinct key. The estimates need a thread's totals, so wall_settle.c turns the entries into a
 * profile only afterwards.
 */
#pragma once

#include "analysis/waits/wall.h"
#include "analysis/waits/wall_stacks.h"
#include "base/clock.h"
#include "model/tasks/schedule.h"

/* A wait's stratum is the number of the highest bit of its length. See wait_estimates.h. */
enum { STRATA = 40 };
/*
 * A thread's total wake-up delay, the time from its wake-ups until it got a CPU, is divided equally among its
 * waits. But a wait cannot contain more delay than its own length. So each wait is weighted by its length, up
 * to a cap, and that weight is called its room. The cap is the lowest of `delay_caps` at which the rooms add
 * up to at least the total delay. The caps were chosen by judgement.
 */
enum { DELAY_CAPS = 4 };
extern const double delay_caps[DELAY_CAPS];

enum entry_kind {
    ENTRY_SAMPLED, /* CPU samples. The amount is the sum of their periods. */
    ENTRY_RUNNING, /* Running intervals. The part that no sample covers is shown as not sampled. */
    ENTRY_RUNNABLE,
    ENTRY_BLOCKED,
    ENTRY_POOLED,  /* Short blocked intervals that were not caught. */
    ENTRY_AT_MOST, /* Blocked intervals that include an unknown time of running, so are upper bounds. */
    ENTRY_UNKNOWN,
    ENTRY_KINDS
};

struct wall_thread {
    int32_t pid, tid;
    const struct scheduled_thread *scheduled; /* NULL if the recording has no context switches. */
    const char *name;                         /* It is valid from `named_from` to `named_until`. */
    uint64_t named_from, named_until;
    uint32_t last_entry; /* The index plus one of its latest entry since the last drain, or 0. */

    /* These three describe the caught wait that the thread is in or is about to begin. */
    uint32_t stack;
    uint64_t poll_interval; /* The time since the previous poll, or 0 if no poll caught the wait. */
    uint64_t switches;      /* How many context switches the sample represents. */

    /*
     * For an exact timeline: the stack of the latest CPU sample in the current running interval, how far the
     * running time has been added, and the time that one sample represents.
     */
    uint32_t running_stack;
    uint64_t shown_until, sample_length;

    /* These cover the time since the last drain, whatever the filters. */
    uint64_t waits_without_wake_up;
    uint64_t longest_wait;
    uint32_t longest_wait_stack;
    bool longest_wait_is_unfinished;
    uint64_t settled_delay; /* The part of its wake-up delay that earlier drains have reported. */
    bool is_idle;           /* wall_find_idle_threads sets it. */
};

struct entry_key {
    struct wall_thread *thread;
    const char *name, *waker; /* The names of the thread and of whoever woke it. `waker` may be NULL. */
    uint64_t time;            /* When its slice of the timeline begins, or 0 if there are no slices. */
    uint32_t stack;
    int32_t cpu;
    enum entry_kind kind;
    /*
     * It is 0 unless the waits are pooled, or are caught waits that can receive a share of the pooled time.
     */
    uint32_t stratum;
};

struct wall_entry {
    struct entry_key key;
    uint32_t previous;            /* The index plus one of the same thread's previous entry, or 0. */
    uint64_t amount;              /* Nanoseconds or, for ENTRY_SAMPLED, the sum of the periods. */
    uint64_t samples;             /* It is set only for ENTRY_SAMPLED. */
    double missed;                /* The expected total length of the similar waits that were not caught. */
    double weight;                /* The uncaught time of a stratum is divided in proportion to this. */
    double waits_without_wake_up; /* How many of the waits have no recorded wake-up. */
    double room_for_delay[DELAY_CAPS]; /* The sum of those waits' lengths, each limited to the cap. */
};

/* The totals from which wall_health.c judges the result. All times are in nanoseconds. */
struct wall_totals {
    double states[THREAD_STATES];
    /*
     * The idle threads' time, and the part of it in waits without a stack. The members below leave these
     * threads out.
     */
    double idle, idle_not_caught;
    /* The waits with no stack, those of ENTRY_AT_MOST, and those with a truncated stack. */
    double not_caught, at_most, cut;
    /* The uncaught time that was divided among caught waits, and the wake-up delay within it. */
    double pooled, delay_in_pool;
    /* Whether any wake-up was recorded, and whether perf's --off-cpu gave totals without timestamps. */
    bool has_wake_ups, has_times_missing;
};

struct wall {
    struct wall_setup setup;
    unsigned context_fields;
    struct schedule_decoder decoder;
    const struct event *cpu_event; /* The event whose samples show the running time, or NULL. */
    bool has_schedule;    /* It is false for perf's --off-cpu, whose samples give the waits directly. */
    bool has_wait_stacks; /* Some event records the stacks of waits. */
    struct schedule schedule;
    struct wall_stacks stacks;
    struct wall_reader *readers[MOST_WORKERS];
    struct time_range range; /* The span of the recording. It is used for waits that have no timestamp. */

    VECTOR(struct wall_thread *) threads;
    struct map unscheduled_threads; /* Without a schedule, this maps a pid and a tid to the thread. */
    VECTOR(struct wall_entry) entries;
    struct map entry_by_key;
    uint64_t poll_interval; /* The poll interval of the latest caught wait. */
    struct wall_totals totals;
    struct time_histogram *histogram; /* It may be NULL. */
    uint32_t event_in_histogram;
};

#define wall_each_entry(entry, wall, thread)                                                                 \
    for (const struct wall_entry *entry = wall_entry_at(wall, (thread)->last_entry); entry;                  \
         entry = wall_entry_at(wall, entry->previous))

static inline const struct wall_entry *wall_entry_at(const struct wall *wall, uint32_t index_plus_one)
{
    return index_plus_one ? &wall->entries.items[index_plus_one - 1] : NULL;
}

/* An exact timeline has slices of 1 ns. It shows each interval at its real time, and estimates nothing. */
static inline bool wall_is_exact_timeline(const struct wall *wall)
{
    return wall->setup.options->time_slice == 1;
}

/* Adds a record that `reader` has read. */
void wall_apply(struct wall *wall, struct wall_reader *reader, const struct wall_record *record);
/* Adds the entries to the profile, and removes them. `host` may be NULL. */
void wall_settle(struct wall *wall, struct profile *profile, double periods_per_ns, const char *host);
/* Sets each thread's `is_idle`. */
void wall_find_idle_threads(struct wall *wall);
/* Whether the thread had nothing to do during a wait with this stack, as far as one can tell. */
bool wall_waits_for_work(const struct wall *wall, const struct wall_thread *thread, uint32_t stack);
