/*
 * Finds a periodic pattern in a series of times that also contains random times. The pattern is a grid:
 * evenly spaced points, most of which have a time close by. Candidate periods come from the distances between
 * the times.
 *
 * A grid is accepted only if random times would fill it this well less than once in e^36 tries. That leaves a
 * wide margin for all the periods and phases that are tried.
 */
#pragma once

#include "base/vector.h"

struct time_series {
    u64_vector times;   /* ascending, in nanoseconds */
    uint64_t hidden_ns; /* the part of their span in which no time could have been observed */
};

/* A grid's points lie at origin + phase + n * period. */
struct grid {
    uint64_t origin;
    double period, phase;
    double reach;    /* A time within this distance of a point fills it. */
    double surprise; /* the natural logarithm of the odds against chance */
};

/* Finds the most significant grid of any period. Returns false if there is none. */
bool grid_find(const struct time_series *series, struct grid *grid);
/*
 * Finds the best grid of a known period. Unless `range` is 0, only times within that distance of the period's
 * multiples set its phase.
 */
bool grid_fit(const struct time_series *series, uint64_t period, uint64_t range, struct grid *grid);
/* Returns how long after the nearest point `time` is, which may be negative, and sets that point's number. */
double grid_offset(const struct grid *grid, uint64_t time, int64_t *point);
