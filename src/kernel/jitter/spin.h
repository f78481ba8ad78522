/*
 * A spinner is a thread that is pinned to one CPU, reads the cycle counter in a loop, and queues every gap
 * between two reads. The loop touches one cache line. After a gap, and outside the measured time, the thread
 * reads the clock and its gap_counters. If that takes far longer than usual, it counts as a gap too. Exactly
 * one other thread may read the queue.
 */
#pragma once

#include "base/error.h"
#include "base/workers.h"
#include "kernel/jitter/gap_counters.h"

#include <semaphore.h>

/* What all the spinners of a run share. */
struct spin_plan {
    uint64_t threshold; /* Gaps longer than this many nanoseconds are reported. */
    uint64_t duration;  /* The length of the run, or 0 for no limit. */
    uint64_t most_gaps; /* A spinner ends after this many gaps. 0 sets no limit. */
    uint64_t priority;  /* The SCHED_FIFO priority, or 0 for normal scheduling. */
    uint64_t trigger;   /* The first gap longer than this is called the catch. 0 means no trigger. */
    int signalled;      /* The process that gets SIGUSR2 at the catch, or 0. */
    bool ends_at_catch;

    /* Set by spin_plan_calibrate. */
    const char *counter_name;
    bool reads_clock; /* The loop calls clock_gettime, because the cycle counter is not steady. */
    double ns_per_tick;

    atomic_bool caught; /* Some spinner has seen the catch. */
};

/*
 * A gap as a spinner queues it. An entry of length 0 only carries new readings, and is queued at the start,
 * at the end, and after each sleep of a real-time spinner.
 */
struct queued_gap {
    uint64_t start; /* On CLOCK_MONOTONIC, as is `read_at`. */
    uint64_t ns;
    uint64_t read_at; /* When the readings were taken. */
    struct gap_readings readings;
    bool is_catch;   /* It is the first gap above the plan's trigger. */
    bool in_reading; /* It happened while the counters were read after the previous gap. */
};

/* A spinner's totals since it started. */
struct spin_totals {
    uint64_t watched_ns; /* The time in the loop, including gaps. */
    uint64_t turns;      /* The iterations of the loop that had no gap. */
    uint64_t turning_ns; /* The time that those iterations took. */
    uint64_t reading_ns; /* The time spent reading counters after gaps, which is not measured. */
    uint64_t dropped;    /* The gaps for which the queue had no room. */
    uint64_t dropped_ns;
};

enum {
    SPIN_QUEUE = 1 << 15,  /* In gaps. It holds 100 ms at 300,000 gaps a second. */
    CACHE_LINE_PAIR = 128, /* Intel CPUs prefetch cache lines in pairs. */
};

struct spinner {
    struct spin_plan *plan;
    int cpu, tid;
    struct gap_counters counters;
    atomic_bool finished;
    bool strayed; /* It ended because it was moved off its CPU. Read this only once it has finished. */

    /* The rest is private. */
    pthread_t thread;
    bool has_thread;
    sem_t ready, go;
    struct queued_gap *queue;
    /* The loop reads `deadline`, so padding keeps writes to the other members off its cache line. */
    char before_deadline[CACHE_LINE_PAIR];
    atomic_uint_fast64_t deadline;
    char after_deadline[CACHE_LINE_PAIR];
    atomic_size_t head, tail;
    struct spin_totals totals;
};

/* Chooses the cycle counter where it is steady, and the clock elsewhere. */
void spin_plan_calibrate(struct spin_plan *plan);

/* Starts the thread, which waits on its CPU for spinner_go. Free the spinner even if this fails. */
bool spinner_start(struct spinner *spinner, struct spin_plan *plan, int cpu, struct error *error);
/* Lets the thread begin to measure. */
void spinner_go(struct spinner *spinner);
/* Stops the thread, and waits until it has ended. */
void spinner_stop(struct spinner *spinner);
void spinner_free(struct spinner *spinner);

/* Returns how many gaps are waiting in the queue. */
size_t spinner_queued(const struct spinner *spinner);
/* Removes the oldest gap from the queue, which must not be empty. */
struct queued_gap spinner_take(struct spinner *spinner);
struct spin_totals spinner_totals(const struct spinner *spinner);
