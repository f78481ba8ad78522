/*
 * Divides the time that threads waited on one futex among the stacks that held the lock meanwhile. It is
 * private to this folder.
 *
 * A wait is traced if a breakpoint recorded the release that ended it. Such a wait is split at each release,
 * and each part is charged to the stack of that release. The time from a release until the woken thread runs
 * is hand-off time, and is charged to no holder.
 *
 * An untraced wait is divided in the same proportions as the traced waits of similar length, because long
 * waits tend to have different holders from short ones. If too few of those were traced, it is charged to the
 * lock's owners as the recorder saw them when it polled the waiting threads.
 */
#pragma once

#include "analysis/locks/lock_log.h"

struct stack_time {
    uint32_t stack; /* An index into the lock log's `stacks`. */
    double time;
};
typedef VECTOR(struct stack_time) stack_times;

/* Waiting time, divided by who held the lock. All times are in nanoseconds. */
struct blame {
    stack_times holders;     /* The same stack can appear several times. */
    double handoff, unknown; /* The hand-off time, and the time whose holder is not known. */
    double traced;           /* The part of the waiting whose end was traced. */
};

/* Divides the waits on `futex` among its holders, and adds the result to `blame`. */
void blame_futex(struct blame *blame, const struct lock_log *log, const struct futex_log *futex);
