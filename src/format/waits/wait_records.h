/*
 * The stored form of `record --wall`. It has four parts, all of them ordinary perf records, so a file, a pipe
 * and a live session carry the same information:
 *
 *  - PERF_RECORD_SWITCH records say when each thread ran, was preempted and was blocked.
 *  - A sample of the event "wait" is one blocked interval in which perfglass, polling /proc, read the thread.
 *    Its time lies within the interval, its call chain is the thread's stack, and its raw data is a
 *    `struct caught_wait`. The chain is empty if the thread's memory could not be read.
 *  - A sample of the event "wait-fact" has a `struct wait_fact` as its raw data, and no stack.
 *  - A sample of the event "lock-fact" is the same for the tracing of locks, and can have a stack.
 *
 * The period of these events is 1, since their samples measure no time themselves. docs/formats.md describes
 * the bytes.
 */
#pragma once

#include "format/sample.h"

#define WAIT_EVENT_NAME "wait"
#define WAIT_FACT_EVENT_NAME "wait-fact"
#define LOCK_FACT_EVENT_NAME "lock-fact"

/* The futex of a glibc or Rust mutex has this value while there may be waiters. */
enum { FUTEX_CONTENDED = 2 };

/*
 * What a thread waited for. The comments say what `object` holds, if it is known. Recordings store these
 * numbers.
 */
enum wait_kind {
    WAIT_UNKNOWN,    /* The name of the system call, or of the kernel function in which the thread slept. */
    WAIT_FILE,       /* The path. */
    WAIT_SOCKET,     /* The peer, as in "tcp 127.0.0.1:5432", or the address on which it listens. */
    WAIT_PIPE,       /* The path of a FIFO. */
    WAIT_TIMER,      /* A sleep. It has no object. */
    WAIT_CHILD,      /* The exit of a child process, or its exec after vfork. */
    WAIT_PAGE_FAULT, /* The thread was in no system call. */
    WAIT_FUTEX,      /* The static variable. It may be a condition variable, a semaphore or a lock. */
    WAIT_LOCK,       /* The same, for a futex call that only a mutex makes. */
    WAIT_FILE_LOCK,  /* The path. */
    WAIT_POLL,       /* A wait on several descriptors. The call's name, such as "epoll", unless it is poll. */
    WAIT_SIGNAL,
    WAIT_THREAD,  /* The exit of the thread `other_tid`, as in pthread_join. */
    WAIT_STOPPED, /* The thread was stopped by a signal or a debugger. */
    WAIT_KINDS
};

struct caught_wait {
    enum wait_kind kind;
    /*
     * The time between the poll that caught this wait and the previous poll. A shorter wait could have been
     * missed.
     */
    uint64_t poll_interval;
    /* One more than the thread's total time on run queues before this wait, or 0 if that is unknown. */
    uint64_t run_delay_plus_one;
    /* The first three arguments of a futex call. The address is 0 for any other wait. */
    uint64_t futex_address;
    uint32_t futex_operation, futex_value;
    int32_t other_tid;  /* The thread that held the mutex at the poll, or that is being joined; or 0. */
    const char *object; /* It is never NULL. A decoded one points into the record. */
};

/* What a thread was doing when the observation began. Recordings store these numbers. */
enum initial_state {
    INITIAL_RUNNING,
    INITIAL_RUNNABLE,
    INITIAL_BLOCKED,
    /* /proc shows both as R. The thread was runnable if its next switch record is a switch in. */
    INITIAL_RUNNING_OR_RUNNABLE,
    INITIAL_STATES
};

/* Why some information is missing from a recording. Recordings store these bits. */
enum wait_limit {
    LIMIT_YAMA = 1,             /* Yama denied reading some process, so its waits have no stacks. */
    LIMIT_UNREADABLE = 2,       /* The same for another reason, such as a process that is not dumpable. */
    LIMIT_NO_KERNEL_STACKS = 4, /* Kernel stacks need root. */
    LIMIT_NO_WAKERS = 8,        /* Wakers need root and tracefs. */
    LIMIT_NO_RUN_DELAY = 16,    /* The kernel has no /proc/PID/schedstat. */
};

/* Why the futex calls of locks are not traced. Recordings store these numbers. */
enum untraced_cause {
    /* With these three, the tracing stops until the next FACT_TRACING. */
    UNTRACED_NO_CAUSE, /* The recording pauses or ends, or a breakpoint is moved. */
    UNTRACED_BUDGET,   /* The breakpoints have used up the CPU time that they may cost the program. */
    UNTRACED_LOST,
    /* The rest are written up to once a second, while polls find waits for locks that are not traced. */
    UNTRACED_ELSEWHERE, /* The breakpoints are in use for another process or another family of locks. */
    UNTRACED_UNKNOWN_LIBRARY,
    UNTRACED_ARCHITECTURE,
    UNTRACED_OLD_KERNEL,
    UNTRACED_REGISTERS_TAKEN,
    UNTRACED_NO_DESCRIPTORS,
    UNTRACED_NO_LOCKED_MEMORY,
    UNTRACED_REFUSED,
    UNTRACED_CAUSES
};

/* Recordings store these numbers. Where a fact is about a thread, that is the sample's thread. */
enum wait_fact_type {
    FACT_NONE, /* The type of a zeroed struct wait_fact. It is never stored. */
    /*
     * The observation begins: at the start, after a pause, and in each new file. A FACT_STATE with the same
     * time follows for each thread that exists. A launched command gets its FACT_STATE at its exec instead.
     * Any later thread begins with its FORK record, and is runnable until it is first switched in.
     */
    FACT_BEGIN,
    FACT_END, /* The observation ends or pauses. Each interval that is still open ends here. */
    FACT_STATE,
    FACT_RUN_DELAY, /* A reading of the thread's total wait for a CPU. It leaves out a wait in progress. */
    FACT_WAKE_UP,   /* The thread was woken, so it is runnable from here. It may not have blocked yet. */
    /*
     * Switch records are missing from `lost.since` up to here. A thread's state is unknown from then until
     * its first switch record or FACT_STATE from here on.
     */
    FACT_LOST,
    FACT_POLLING, /* The totals since the last such fact. One is written each second, and before FACT_END. */
    /* The thread is about to make this futex call. It sleeps only if the futex still has the value. */
    FACT_FUTEX_WAIT,
    FACT_FUTEX_WAKE, /* As above, for a wake. If the futex is a lock, the thread has just released it. */
    /* Futex calls are not being traced, for the reason in `untraced`. */
    FACT_UNTRACED,
    FACT_TRACING, /* The breakpoints are enabled, and no hit is missing, from here on. */
};

struct wait_fact {
    enum wait_fact_type type;
    union {
        enum initial_state state;
        uint64_t run_delay;
        struct {
            int32_t pid, tid; /* The waker. Both are 0 if an interrupt woke the thread. */
        } waker;
        struct {
            uint64_t since;
        } lost;
        struct {
            uint64_t polls;
            uint64_t planned_time; /* The sum of the planned intervals between those polls. */
            uint64_t late_time;    /* The total delay of the polls, because the poller had no CPU. */
            uint64_t limits;       /* The bits of `enum wait_limit` that have applied so far. */
        } polling;
        struct {
            uint64_t address;
            uint32_t operation, value;
            bool is_mutex; /* Only a mutex makes a call from this instruction. */
        } futex;
        enum untraced_cause untraced;
    };
};

bool event_is_wait(const struct event *event);
/* Whether the event is "wait-fact" or "lock-fact". */
bool event_is_wait_fact(const struct event *event);
/* A word for the user, such as "page fault". */
const char *wait_kind_name(enum wait_kind kind);

/* These two append a sample's raw data, without its size or padding. */
void caught_wait_write(struct output *out, const struct caught_wait *wait);
void wait_fact_write(struct output *out, const struct wait_fact *fact);
/* These two return false for damaged data, and the second also for a type of fact that it does not know. */
bool caught_wait_read(struct bytes raw, struct caught_wait *wait);
bool wait_fact_read(struct bytes raw, struct wait_fact *fact);

/*
 * Appends a sample of one of the three events, from the `event`, `cpu_mode`, `ip`, task, `time`, `cpu`,
 * `callchain` and `raw` of `sample`. If the event has user registers and a stack, both are empty.
 */
void wait_sample_write(struct output *out, const struct sample *sample);
