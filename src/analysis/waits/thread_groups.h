/*
 * Summarises wall time by thread, to answer "why was this slow?". Threads that do the same job form a group.
 * Groups are ranked by the time in which their threads had work to do, so that neither idle threads nor a
 * thread that waits for the others comes first.
 */
#pragma once

#include "analysis/profile/profile.h"

/* What the profile must distinguish. */
enum { THREAD_GROUP_FIELDS = BY_COMM | BY_PID | BY_TID | WALL_FIELDS };

/* The time that a group spent in one state at one place. */
struct activity {
    enum thread_state state;
    const char *wait;   /* that had most of the time; NULL while running */
    size_t other_waits; /* how many more objects of the same kind were waited for */
    const char *waker;  /* that ended most of the waiting, or NULL */
    uint64_t time, estimated;
    /* The wait site or running function and then its callers, as far as nearly all the time agrees on them.
     */
    VECTOR(const struct frame *) path;
};

struct thread_group {
    char *name;                /* such as "worker", or "pool-*" for "pool-1" and "pool-2" */
    const struct frame *entry; /* the outermost function of the program's own; or NULL */
    bool is_idle;
    size_t threads;
    int32_t tid; /* of the first thread */
    uint64_t time, times[THREAD_STATES];
    uint64_t working_time;              /* all but the waits for work */
    VECTOR(struct activity) activities; /* longest first */
};
typedef VECTOR(struct thread_group) thread_groups;

/* The idle groups come last. The groups point into the profile. */
thread_groups thread_groups_build(const struct profile *profile, uint32_t event);
void thread_groups_free(thread_groups *groups);
