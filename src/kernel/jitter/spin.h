/*
 * A thread that is pinned to one CPU, reads a counter over and over, and queues every gap between two
 * readings. The loop touches one cache line. After a gap, and outside the timing, the thread reads the clock
 * and its gap_counters; if that takes far longer than usual, it is a gap too. One other thread takes the
 * queue.
 */
#pragma once

#include "base/error.h"
#include "base/workers.h"
#include "kernel/jitter/gap_counters.h"

#include <semaphore.h>

/* What all the spinners of a run share. */
struct spin_plan {
    uint64_t threshold, duration, most_gaps; /* 0: no limit to the last two */
    uint64_t priority;                       /* for SCHED_FIFO, or 0 */
    uint64_t trigger;                        /* the first gap above this is the catch; 0: none */
    int signalled;                           /* the process that gets SIGUSR2 at the catch, or 0 */
    bool ends_at_catch;

    /* Set by spin_plan_calibrate. */
    const char *counter_name;
    bool reads_clock;
    double ns_per_tick;

    atomic_bool caught;
};

/* One without a length only renews the readings: at the start, at the end and after a rest. */
struct spun_gap {
    uint64_t start, ns; /* on CLOCK_MONOTONIC */
    uint64_t read_at;
    struct gap_readings readings;
    bool is_catch;
    bool in_reading; /* it is the reading after the gap before */
};

/* Running totals. */
struct spin_totals {
    uint64_t watched_ns; /* in the loop, gaps included */
    uint64_t turns, turning_ns;
    uint64_t reading_ns;
    uint64_t dropped, dropped_ns; /* gaps for which the queue had no room */
};

enum { SPIN_QUEUE = 1 << 15, CACHE_LINE_PAIR = 128 };

struct spinner {
    struct spin_plan *plan;
    int cpu, tid;
    struct gap_counters counters;
    atomic_bool finished;
    bool strayed; /* it ended because it was moved off its CPU; valid once finished */

    /* The rest is private. */
    pthread_t thread;
    bool has_thread;
    sem_t ready, go;
    struct spun_gap *queue;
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
void spinner_go(struct spinner *spinner);
/* Returns once the thread has ended. */
void spinner_stop(struct spinner *spinner);
void spinner_free(struct spinner *spinner);

size_t spinner_queued(const struct spinner *spinner);
/* There must be one. */
struct spun_gap spinner_take(struct spinner *spinner);
struct spin_totals spinner_totals(const struct spinner *spinner);
