/*
 * Summarises wall time by thread, to answer "why was this slow?". Threads that do the same job form a group.
 * Groups are ranked by the time in which their threads had work to do, so that neither idle threads nor a
 * thread that waits for the others comes first.
 */
#pragma once

#include "analysis/profile/profile.h"

/* The profile must have been built with these context fields. */
enum { THREAD_GROUP_FIELDS = BY_COMM | BY_PID | BY_TID | WALL_FIELDS };

/* The time that a group spent in one state at one place. */
struct activity {
    enum thread_state state;
    const char *wait;         /* What was waited for longest. NULL while running. */
    size_t other_waits;       /* How many more objects of the same kind were waited for. */
    const char *waker;        /* Who ended more than half of the waiting, or NULL. */
    uint64_t time, estimated; /* The total in nanoseconds, and the part of it that is estimated. */
    /* The wait site or the running function, followed by the callers that nearly all of the time shares. */
    VECTOR(const struct frame *) path;
};

struct thread_group {
    char *name;                /* For example "worker", or "pool-*" for "pool-1" and "pool-2". */
    const struct frame *entry; /* The outermost function in the program's own code, or NULL. */
    bool is_idle;
    size_t threads;
    int32_t tid;                         /* The lowest tid in the group. */
    uint64_t time, times[THREAD_STATES]; /* The total of its threads, and its division by state. */
    uint64_t working_time;               /* All of `time` except the waits for work. */
    VECTOR(struct activity) activities;  /* Sorted with the longest first. */
};
typedef VECTOR(struct thread_group) thread_groups;

/* The idle groups come last. The groups point into the profile. */
thread_groups thread_groups_build(const struct profile *profile, uint32_t event);
void thread_groups_free(thread_groups *groups);
