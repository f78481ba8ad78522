/*
 * Gathers from a recording the waits on each futex, its traced releases and the owners that polls saw. It is
 * private to this folder.
 */
#pragma once

#include "analysis/locks/coverage.h"
#include "analysis/locks/lock_kinds.h"
#include "model/filter.h"
#include "model/recording.h"
#include "model/tasks/schedule.h"

/* The last begins at about half a second, and has all longer waits. */
enum { POLLED_STRATA = 30 };

/* A distinct stack in user space. The number 0 stands for none. */
struct lock_stack {
    const struct location *frames; /* innermost first */
    uint32_t count;
    uint32_t library_count; /* This many innermost frames belong to the standard libraries. */
    bool is_cut;
};

struct futex_wait {
    uint64_t start, end; /* It ends when the thread runs again. */
    double weight;       /* The time of all waits that it stands for. */
    uint32_t stack;
    uint32_t thread; /* An index into the log's `threads`. */
    struct coverage_place coverage;
    uint8_t stratum; /* Plus one, if it stands for waits that the polls missed. */
};

/* A release with the stack of its thread, or the sighting of an owner. */
struct futex_mark {
    uint64_t time;
    union {
        uint32_t stack;
        uint32_t thread;
    };
};
typedef VECTOR(struct futex_mark) futex_marks;

struct futex_log {
    uint64_t memory, address; /* These identify it. */
    /* Where and when it was first waited on. */
    int32_t pid;
    const struct space *space;
    uint64_t time;
    uint32_t value;
    const char *variable; /* The name that the recorder stored, or NULL. */

    enum lock_kind kind;
    uint64_t last_asked; /* When a thread was last seen to begin a wait. */
    bool was_released_by_waiter;
    VECTOR(struct futex_wait) waits;
    futex_marks releases, owners; /* Both are in time order. */
};

/* A caught wait of any kind, or a CPU sample, which has no length. */
struct sighting {
    uint64_t start, end;
    uint32_t stack;
};

struct logged_thread {
    VECTOR(struct sighting) sightings;

    /* The rest is the reader's own. */
    /* Its waits that were not traced, for each power of two of the length: see
     * analysis/waits/wait_estimates.h. */
    struct polled_stratum {
        double uncaught_time;
        double expected; /* The part of it that the lengths of the catches suggest. */
        uint64_t catches;
    } strata[POLLED_STRATA];
    struct pending_wait {
        struct futex_log *futex; /* NULL for another kind of wait. */
        uint64_t time;
        uint32_t stack;
    } hit, caught;
    struct pending_wait
        last_wait; /* On a futex, since its last release. No wait covers the time from its `time` on. */
    uint64_t asked_at, ran_since_hit;
    struct futex_log *woken_from; /* Its last wait there goes on until the thread has a CPU. */
    size_t woken_wait;
    uint32_t index;
};

struct lock_log {
    VECTOR(struct futex_log *) futexes;
    VECTOR(struct lock_stack) stacks;
    VECTOR(struct logged_thread *) threads;
    u64_vector stops; /* The times at which the tracing stopped. */
    bool has_tracing;
    bool has_cause[UNTRACED_CAUSES];
    struct namer namer;
    struct strings texts;
    struct arena arena;
};

/* The filter's commands, pids and tids choose the waiters. */
void lock_log_read(struct lock_log *log, struct recording *recording, const struct sample_filter *filter);
void lock_log_free(struct lock_log *log);
/* Whether the tracing stopped after `start` and up to `end`. */
bool lock_log_has_stop(const struct lock_log *log, uint64_t start, uint64_t end);
