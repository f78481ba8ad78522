/*
 * Divides the waits on one futex among those who held the lock meanwhile. It is private to this folder.
 *
 * A wait whose end was traced is split at each release, and each part goes to the stack of that release. The
 * time from a release until the woken thread runs is hand-off time, and is no holder's fault. Any other wait
 * is divided like the traced waits of about its length, because long waits have other holders than short
 * ones. If too few of those were traced, it goes to the owners that the polls saw.
 */
#pragma once

#include "analysis/locks/lock_log.h"

struct stack_time {
    uint32_t stack;
    double time;
};
typedef VECTOR(struct stack_time) stack_times;

/* All are nanoseconds. */
struct blame {
    stack_times holders; /* A stack can recur. */
    double handoff, unknown;
    double traced; /* The part of the waiting whose end was traced. */
};

/* Adds to `blame`. */
void blame_futex(struct blame *blame, const struct lock_log *log, const struct futex_log *futex);
