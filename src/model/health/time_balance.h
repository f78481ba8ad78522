/*
 * Divides the CPU time that the kernel accounted to a recording's tasks into the time that one event's
 * samples stand for and the time that they do not, by reason:
 *
 *     total = sampled + the sum of unseen[reason]
 *
 * Only events that sample by time (the clocks and cycles) have a balance. Time is charged to a reason only as
 * far as the kernel's own figures support it, and what remains is UNSEEN_UNEXPLAINED.
 */
#pragma once

#include "model/health/account.h"
#include "model/health/tally.h"

enum unseen_reason {
    UNSEEN_FORBIDDEN,   /* the user may not sample the process */
    UNSEEN_DETACHED,    /* the kernel removed the process's events when it executed a privileged file */
    UNSEEN_LOST,        /* samples were taken, but a ring was full */
    UNSEEN_NO_COUNTER,  /* the event was multiplexed, or its PMU does not cover the CPU */
    UNSEEN_TOO_SHORT,   /* each thread ends, on each CPU, with part of a period that gives no sample */
    UNSEEN_KERNEL,      /* the event excludes the kernel, or the kernel ran with the task's events off */
    UNSEEN_USER,        /* the event excludes user space */
    UNSEEN_THROTTLED,   /* the kernel limited the sampling rate */
    UNSEEN_STOLEN,      /* the hypervisor ran something else, so the timer could not fire */
    UNSEEN_UNEXPLAINED, /* none of the above */
    UNSEEN_REASONS
};

/* The name of the row that shows this time, such as "[kernel, not sampled]". */
const char *unseen_reason_name(enum unseen_reason reason);

/* What a balance is computed from. */
struct balance_facts {
    const struct events *events;
    const struct account *account;
    const struct record_tally *records;
    const struct sample_tally *samples;
    uint64_t overwritten; /* samples that an overwriting ring dropped before they were read */
};

/*
 * The kernel's counts and the recorded samples of one event. A hybrid CPU has a copy of the event on each
 * kind of core's PMU, and the copies are added up.
 */
struct event_sums {
    double count, enabled, running;
    double samples, period, idle_period, largest_period;
    double last_periods; /* the time after each thread's last sample, which is less than a period */
    bool throttled;
};

struct event_sums event_sums_of(const struct balance_facts *facts, const struct event *event);

/* All times are nanoseconds. */
struct time_balance {
    double total, sampled;
    double unseen[UNSEEN_REASONS];
    double total_error;     /* how far the total itself may be off */
    double time_per_sample; /* on average */
    double periods_per_ns;  /* converts time to the event's unit: 1 for a clock */
    uint64_t samples;
    uint64_t expected_samples; /* from the CPU time in the sampled modes (user, kernel or both) */
};

/*
 * The balance of `event` together with its copies on other PMUs. False if it has none: there are no totals,
 * the event does not sample by time, or it is itself such a copy.
 */
bool time_balance_find(const struct balance_facts *facts, const struct event *event,
                       struct time_balance *balance);
/*
 * How much time may be missing or in excess. With more, a share in the profile could be wrong by more than
 * its sampling error.
 */
double time_balance_tolerance(const struct time_balance *balance);
/* The unseen time of this reason if it is large enough to be shown as a row, and otherwise 0. */
double time_balance_shown(const struct time_balance *balance, enum unseen_reason reason);
/* What was added to a growing recording's balance since `earlier`. */
struct time_balance time_balance_since(const struct time_balance *now, const struct time_balance *earlier);

/* The kernel fires a clock event no more often than this many nanoseconds apart, whatever its period. */
#define SHORTEST_TIMER_PERIOD 10000

/* Whether it is a clock or cycles, and takes samples of its own. */
bool event_samples_by_time(const struct perf_event_attr *attr);
/* The CPU time that one sample is meant to stand for; 0 if the attributes do not tell. */
uint64_t event_time_per_sample(const struct perf_event_attr *attr);

/*
 * The CPU time of all threads that had events, minus `known`, which is the time already attributed to
 * individual threads.
 */
uint64_t time_of_unreported_threads(const struct account_totals *totals, uint64_t known);
