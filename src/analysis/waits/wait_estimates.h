/*
 * Makes two estimates about a thread's blocked time. Both totals are exact, and only their division among the
 * stacks is estimated.
 *
 * The first is the stacks of the waits that no poll caught. The lengths of all waits are known, so they are
 * sorted into strata, one for each power of two. The uncaught time of a stratum is divided among the waits
 * that were caught in it. Unlike a fixed weight for each catch, this needs no model of how likely a poll is
 * to catch a short wait.
 *
 * The second is the wake-up delay: the time from a wake-up until the thread gets a CPU. If wake-ups are not
 * recorded, each blocked interval includes this delay, and only the thread's total delay is known. On a
 * loaded machine, the delay moves some of the shortest waits into the strata of much longer ones, although a
 * poll is no more likely to catch them. So the time in a long stratum that its caught waits do not predict is
 * taken to be delay, up to the thread's total. If a caught wait took longer than is usual for its stack,
 * waits of that stack are being delayed, and it claims a part of this time. The rest is divided among the
 * uncaught waits by their number.
 */
#pragma once

#include "analysis/waits/wall_ledger.h"

/* Some blocked time, and the part of it that was really spent waiting for a CPU. */
struct delayed_time {
    double time, delay;
};

struct wait_estimates {
    struct stratum {
        double uncaught_time; /* The sum of its ENTRY_POOLED entries. */
        /* The sums of those entries' `waits_without_wake_up` and `room_for_delay`. */
        double uncaught_waits, uncaught_room[DELAY_CAPS];
        double expected, weight; /* The sums of its caught entries' `missed` and `weight`. */
        /*
         * The uncaught time that is divided among its caught waits, and that which remains without a stack.
         */
        struct delayed_time shared_out, left;
        double kept; /* The share of `uncaught_time` that stays in the stratum. */
    } strata[STRATA];
    /* Maps each stack with caught waits to its `struct usual_wait`. */
    struct map usual_by_stack;
    /*
     * Each entry's claim on the delay is multiplied by this. It is 1, or less if the claims exceed the delay.
     */
    double time_per_claim;
    size_t delay_cap;      /* An index into delay_caps. */
    double delay_per_room; /* It converts an entry's `room_for_delay` to its part of the wake-up delay. */
};

/* Makes the estimates for the thread's time since the last call. Free them with wait_estimates_free. */
void wait_estimates_make(struct wait_estimates *estimates, const struct wall *wall,
                         struct wall_thread *thread);
/* Returns the entry's own time. For ENTRY_POOLED, that is the part that remains without a stack. */
struct delayed_time wait_estimates_own_time(const struct wait_estimates *estimates,
                                            const struct wall_entry *entry);
/* Returns the uncaught time that the entry's caught waits represent. */
struct delayed_time wait_estimates_extra_time(const struct wait_estimates *estimates,
                                              const struct wall_entry *entry);
void wait_estimates_free(struct wait_estimates *estimates);
