/*
 * Detects aliasing: the sampling timer has become synchronised with a loop of the sampled thread.
 *
 * A timer has one period for a whole run, because the kernel cannot change it in the events that tasks have
 * inherited. If a loop takes about that long, the samples land at the same few places in it. The samples
 * alone cannot show this. But if the loop starts a task in each iteration, the FORK records mark the
 * iterations.
 *
 * In an interval of some length before or after a fork, the thread can use at most that much CPU time. So the
 * intervals at all forks together should hold at most `forks * length / period` samples. Any samples beyond
 * that number count as misplaced. A zeroed `struct aliasing` detects nothing.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct aliasing {
    uint64_t period;    /* The timer's period, in nanoseconds. */
    uint64_t samples;   /* How many samples all threads had. */
    struct map parents; /* The threads that have started a task, keyed by tid. */
    int_vector exited;  /* Those of them that have exited. Their last samples may still arrive. */
    double misplaced;   /* How many samples were misplaced in parents that are no longer in the map. */
};

/* Forks and exits must come in time order. A sample must come after the forks that preceded it. */
void aliasing_add_fork(struct aliasing *aliasing, int32_t parent_tid, uint64_t time);
void aliasing_add_exit(struct aliasing *aliasing, int32_t tid);
void aliasing_add_sample(struct aliasing *aliasing, int32_t tid, uint64_t time);

/* A lower bound on the share of all samples that are misplaced, from 0 to 1. */
double aliasing_misplaced_share(const struct aliasing *aliasing);
void aliasing_free(struct aliasing *aliasing);
