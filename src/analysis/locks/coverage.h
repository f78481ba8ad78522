/*
 * Estimates the short lock waits that were not traced. The recorder turns its breakpoints off for a while
 * when their hits would slow the program too much. Polls fill these holes badly, since they catch few waits
 * of some microseconds.
 *
 * However, the switch records give the length of every wait. So waits are counted in cells, one for each
 * process, quarter of a second and power of two of the length. In each cell, the traced waits are scaled up
 * to represent the untraced ones. It is private to this folder. A zeroed struct is empty.
 */
#pragma once

#include "base/map.h"
#include "model/tasks/schedule.h"

struct coverage_cell {
    double traced, untraced; /* The total lengths of its waits, whether or not they were for a lock. */
    uint64_t traced_waits;
    /*
     * The index plus one of a pool: a cell that covers the whole recording, for the same process and length
     * of wait. A cell with too few traced waits is added to its pool.
     */
    uint32_t pool;
};

struct coverage {
    VECTOR(struct coverage_cell) cells;
    /* Maps an epoch, a process and a class of length to a cell's index plus one. */
    struct map cell_numbers;
    uint64_t tracing_since; /* When the tracing last started, or 0 while it is stopped. */
    bool is_sampling;       /* The tracing last stopped because there were too many breakpoint hits. */
};

/* Where one wait was counted. */
struct coverage_place {
    uint32_t cell; /* The cell's index plus one, or 0 if the wait is not scaled. */
    bool is_traced;
};

/* Pass the recorder's facts and the threads' blocked intervals to these two, ordered by their end times. */
void coverage_add_fact(struct coverage *coverage, const struct wait_fact *fact, uint64_t time);
struct coverage_place coverage_add_wait(struct coverage *coverage, int32_t pid,
                                        const struct thread_interval *blocked);
/* Call it once, after the last wait. */
void coverage_finish(struct coverage *coverage);
/*
 * Returns the factor by which to multiply the weight of a wait on a traced lock. It is 0 for an untraced wait
 * that the traced ones already represent.
 */
double coverage_factor(const struct coverage *coverage, struct coverage_place place);
void coverage_free(struct coverage *coverage);
