/*
 * Scales the short waits that were traced up to those that the budget left out. Polls alone would do that
 * worse, since they catch few waits of some microseconds. The length of every wait is known from the switch
 * records, so for each process, quarter of a second and class of length, the traced waits stand for the
 * others. It is private to this folder. A zeroed struct is empty.
 */
#pragma once

#include "base/map.h"
#include "model/tasks/schedule.h"

struct coverage_cell {
    double traced, untraced; /* The time of the waits of any kind. */
    uint64_t traced_waits;
    uint32_t pool; /* The cell for all times, into which it goes if it has too few traced waits. */
};

struct coverage {
    VECTOR(struct coverage_cell) cells;
    struct map cell_numbers;
    uint64_t tracing_since; /* 0 while the tracing has stopped. */
    bool is_sampling;       /* It last stopped because there were too many hits. */
};

/* Where one wait was counted. */
struct coverage_place {
    uint32_t cell; /* The index plus one, or 0. */
    bool is_traced;
};

/* These two take the facts and the blocked intervals, in the order in which they end. */
void coverage_add_fact(struct coverage *coverage, const struct wait_fact *fact, uint64_t time);
struct coverage_place coverage_add_wait(struct coverage *coverage, int32_t pid,
                                        const struct thread_interval *blocked);
/* Call it once, after the last wait. */
void coverage_finish(struct coverage *coverage);
/* The factor for the weight of a wait on a traced lock. It is 0 if others stand for it. */
double coverage_factor(const struct coverage *coverage, struct coverage_place place);
void coverage_free(struct coverage *coverage);
