/*
 * Gathers from a recording the waits on each futex, its releases and its owners. It is private to this
 * folder.
 *
 * There are two sources. Hardware breakpoints on the slow paths of the lock functions trace waits and
 * releases. The recorder also polls the blocked threads, and so catches some waits and sees who owns their
 * lock.
 */
#pragma once

#include "analysis/locks/coverage.h"
#include "analysis/locks/lock_kinds.h"
#include "model/filter.h"
#include "model/recording.h"
#include "model/tasks/schedule.h"

/*
 * A stratum holds the waits whose lengths lie between two consecutive powers of two, in nanoseconds. The last
 * begins at about half a second, and includes all longer waits.
 */
enum { POLLED_STRATA = 30 };

/* A distinct stack in user space. The number 0 stands for none. */
struct lock_stack {
    const struct location *frames; /* innermost first */
    uint32_t count;
    uint32_t library_count; /* This many innermost frames belong to the standard libraries. */
    bool is_cut;            /* The stack is truncated. */
};

struct futex_wait {
    uint64_t start, end; /* It ends when the thread runs again. */
    double weight;       /* Its own length, plus that of the unrecorded waits that it represents. */
    uint32_t stack;
    uint32_t thread;                /* An index into the log's `threads`. */
    struct coverage_place coverage; /* Where coverage.h counted it. */
    uint8_t stratum; /* Its stratum plus one if it represents waits that the polls missed, or else 0. */
};

/*
 * One event on a futex. For a release, `stack` is the stack that released it. For an owner that a poll saw,
 * `thread` is the owner's index in the log's `threads`.
 */
struct futex_mark {
    uint64_t time;
    union {
        uint32_t stack;
        uint32_t thread;
    };
};
typedef VECTOR(struct futex_mark) futex_marks;

struct futex_log {
    uint64_t memory, address; /* The address space and the address, which together identify the futex. */
    /* These four describe the first wait on it. `value` is the value that the futex call expected. */
    int32_t pid;
    const struct space *space;
    uint64_t time;
    uint32_t value;
    const char *variable; /* The name that the recorder stored, or NULL. */

    enum lock_kind kind;
    uint64_t last_asked; /* When a thread was last seen to begin a wait. */
    /* A thread that had waited on it later released it, as happens only with a lock. */
    bool was_released_by_waiter;
    VECTOR(struct futex_wait) waits;
    futex_marks releases, owners; /* Both are in time order. */
};

/*
 * A time at which a thread's stack is known: a caught wait of any kind, or a CPU sample, which has no length.
 */
struct sighting {
    uint64_t start, end;
    uint32_t stack;
};

struct logged_thread {
    VECTOR(struct sighting) sightings;

    /* The rest is used only while the recording is read. */
    /* The thread's untraced waits, by stratum. analysis/waits/wait_estimates.h explains the method. */
    struct polled_stratum {
        double uncaught_time; /* The total length of the waits that no poll caught. */
        double expected;      /* The uncaught time that the lengths of the caught waits predict. */
        uint64_t catches;
    } strata[POLLED_STRATA];
    /* What a breakpoint (`hit`) and a poll (`caught`) have shown of the thread's current or next wait. */
    struct pending_wait {
        struct futex_log *futex; /* NULL for another kind of wait. */
        uint64_t time;
        uint32_t stack;
    } hit, caught;
    /*
     * The thread's latest traced wait on a futex. Its `futex` is cleared when the thread next releases any
     * futex. None of the thread's logged waits extends past its `time`.
     */
    struct pending_wait last_wait;
    /* When it began to wait for the lock of `hit`, and the CPU time that it has used since that hit. */
    uint64_t asked_at, ran_since_hit;
    /*
     * The futex from which it has just been woken, or NULL. That wait is extended until the thread gets a
     * CPU.
     */
    struct futex_log *woken_from;
    size_t woken_wait; /* The index of that wait in the futex's `waits`. */
    uint32_t index;    /* The thread's index in the log's `threads`. */
};

struct lock_log {
    VECTOR(struct futex_log *) futexes;
    VECTOR(struct lock_stack) stacks;
    VECTOR(struct logged_thread *) threads;
    u64_vector stops;                /* The times at which the tracing stopped. */
    bool has_tracing;                /* The breakpoints were active at some time. */
    bool has_cause[UNTRACED_CAUSES]; /* The reasons that the recorder gave for not tracing. */
    struct namer namer;
    struct strings texts;
    struct arena arena;
};

/* Fills in `log`. Only the waits of threads that pass the filter's commands, pids and tids are kept. */
void lock_log_read(struct lock_log *log, struct recording *recording, const struct sample_filter *filter);
void lock_log_free(struct lock_log *log);
/* Whether the tracing stopped after `start` and up to `end`. */
bool lock_log_has_stop(const struct lock_log *log, uint64_t start, uint64_t end);
