/*
 * Makes the two estimates about a thread's blocked time. Both totals are exact, and only their division among
 * the stacks is estimated.
 *
 * The stacks of uncaught waits. The lengths of all waits are known, so they are sorted into strata, one for
 * each power of two. The uncaught time of a stratum is shared out among the waits that were caught in it.
 * Unlike a weight for each catch, this needs no model of how likely a poll is to catch a short wait.
 *
 * The wake-up delay. Where wake-ups are not recorded, a blocked interval ends with a wait for a CPU, of which
 * only the thread's total is known. On a loaded machine, that moves some of the shortest waits into the
 * strata of much longer ones, where no poll can catch them. So the time that the catches of a long stratum do
 * not explain is taken to be delay, up to that total. A wait that was caught and then took longer than is
 * usual for its stack shows that waits of that stack are delayed, and claims a part of this time. The rest is
 * shared out among the uncaught waits by their number.
 */
#pragma once

#include "analysis/waits/wall_ledger.h"

/* Some blocked time, and the part of it that was really spent waiting for a CPU. */
struct delayed_time {
    double time, delay;
};

struct wait_estimates {
    struct stratum {
        double uncaught_time; /* that of its entries of ENTRY_POOLED */
        double uncaught_waits, uncaught_room[DELAY_CAPS];
        double expected, weight;              /* the sums of its catches' `missed` and `weight` */
        struct delayed_time shared_out, left; /* among its catches, and as not caught */
        double kept;                          /* the share of `uncaught_time` that stays in the stratum */
    } strata[STRATA];
    /* For each stack that usually takes long: `struct usual_wait`. */
    struct map usual_by_stack;
    double time_per_claim; /* below 1 if the claims exceed the delay */
    size_t delay_cap;      /* an index into delay_caps */
    double delay_per_room; /* converts an entry's `room_for_delay` to its part of the wake-up delay */
};

/* Covers the thread's time since the last call. Free the result. */
void wait_estimates_make(struct wait_estimates *estimates, const struct wall *wall,
                         struct wall_thread *thread);
/* The entry's own time. For ENTRY_POOLED, that is what remains not caught. */
struct delayed_time wait_estimates_own_time(const struct wait_estimates *estimates,
                                            const struct wall_entry *entry);
/* The uncaught time for which the entry's caught waits stand. */
struct delayed_time wait_estimates_extra_time(const struct wait_estimates *estimates,
                                              const struct wall_entry *entry);
void wait_estimates_free(struct wait_estimates *estimates);
