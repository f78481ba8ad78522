/*
 * The inside of `struct wall`, which only the files of this folder use. wall.c adds the threads' intervals up
 * in entries. Estimates need a thread's totals, so wall_settle.c turns the entries into a profile later.
 */
#pragma once

#include "analysis/waits/wall.h"
#include "analysis/waits/wall_stacks.h"
#include "base/clock.h"
#include "model/tasks/schedule.h"

/* A wait's stratum is the number of the highest bit of its length. See wait_estimates.h. */
enum { STRATA = 40 };
/*
 * A thread's wake-up delay is shared out equally among its waits, except that a short wait cannot hold a full
 * share. So a wait counts with its length, up to a cap. The cap is the lowest of these at which the waits
 * have room for the total.
 */
enum { DELAY_CAPS = 4 };
extern const double delay_caps[DELAY_CAPS];

enum entry_kind {
    ENTRY_SAMPLED, /* CPU samples. The amount is the sum of their periods. */
    ENTRY_RUNNING, /* Running intervals. What the samples leave of them is shown as not sampled. */
    ENTRY_RUNNABLE,
    ENTRY_BLOCKED,
    ENTRY_POOLED,  /* Short blocked intervals that were not caught. */
    ENTRY_AT_MOST, /* Blocked intervals that include an unknown time of running. */
    ENTRY_UNKNOWN,
    ENTRY_KINDS
};

struct wall_thread {
    int32_t pid, tid;
    const struct scheduled_thread *scheduled; /* NULL if the recording has no switches */
    const char *name;                         /* It holds from `named_from` to `named_until`. */
    uint64_t named_from, named_until;
    uint32_t last_entry; /* since the last drain, plus one */

    /* The catch of the wait that the thread is in or about to begin. */
    uint32_t stack;
    uint64_t poll_interval; /* before the catch; 0 if it did not come from a poll */
    uint64_t switches;      /* for which a sample of a switch stands */

    /* In an exact timeline: the latest CPU sample of the current running interval. */
    uint32_t running_stack;
    uint64_t shown_until, sample_length;

    /* These cover the time since the last drain, whatever the filters. */
    uint64_t waits_without_wake_up;
    uint64_t longest_wait;
    uint32_t longest_wait_stack;
    bool longest_wait_is_unfinished;
    uint64_t settled_delay; /* the part of its wake-up delay that earlier drains have shown */
    bool is_idle;           /* set by wall_find_idle_threads */
};

struct entry_key {
    struct wall_thread *thread;
    const char *name, *waker;
    uint64_t time; /* at which its slice begins; 0 if there are no slices */
    uint32_t stack;
    int32_t cpu;
    enum entry_kind kind;
    uint32_t stratum; /* 0 unless the waits are pooled, or can stand for pooled ones */
};

struct wall_entry {
    struct entry_key key;
    uint32_t previous; /* of the same thread, plus one */
    uint64_t amount;
    uint64_t samples; /* only of ENTRY_SAMPLED */
    double missed;    /* the expected length of the waits like these that were not caught */
    double weight;    /* by which these waits share in the uncaught time of their stratum */
    double waits_without_wake_up;
    double room_for_delay[DELAY_CAPS];
};

/* For health. All are nanoseconds. */
struct wall_totals {
    double states[THREAD_STATES];
    double idle, idle_not_caught; /* of the idle threads. The figures below leave these threads out. */
    double not_caught, at_most, cut;
    double pooled, delay_in_pool; /* that were shared out among caught waits */
    bool has_wake_ups, has_times_missing;
};

struct wall {
    struct wall_setup setup;
    unsigned context_fields;
    struct schedule_decoder decoder;
    const struct event *cpu_event; /* or NULL */
    bool has_schedule;
    bool has_wait_stacks;
    struct schedule schedule;
    struct wall_stacks stacks;
    struct wall_reader *readers[MOST_WORKERS];
    struct time_range range; /* of the recording, for waits that have no time of their own */

    VECTOR(struct wall_thread *) threads;
    struct map unscheduled_threads; /* by pid and tid */
    VECTOR(struct wall_entry) entries;
    struct map entry_by_key;
    uint64_t poll_interval; /* before the latest catch */
    struct wall_totals totals;
};

#define wall_each_entry(entry, wall, thread)                                                                 \
    for (const struct wall_entry *entry = wall_entry_at(wall, (thread)->last_entry); entry;                  \
         entry = wall_entry_at(wall, entry->previous))

static inline const struct wall_entry *wall_entry_at(const struct wall *wall, uint32_t index_plus_one)
{
    return index_plus_one ? &wall->entries.items[index_plus_one - 1] : NULL;
}

/* In an exact timeline, each interval is shown where it was, so nothing is estimated. */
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
