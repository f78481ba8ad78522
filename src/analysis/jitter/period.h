/*
 * Finds grids in a series of times: a period and a phase at which one lies again and again. Candidates come
 * from the distances between times. A grid is accepted only if chance would fill it this well less than
 * once in e^36 tries, which leaves a wide margin for all the periods and phases that are tried.
 */
#pragma once

#include "base/vector.h"

struct time_series {
    u64_vector times; /* ascending */
    uint64_t blind;   /* how much of their span could not have shown one */
};

/* Its points are at origin + phase + n * period, and its times within `reach` of them. */
struct grid {
    uint64_t origin;
    double period, phase, reach;
    double surprise; /* the logarithm of the odds against chance */
};

bool grid_find(const struct time_series *series, struct grid *grid);
/* The best grid of a known period. With a `range` other than 0, its points lie that near the period's
 * multiples. */
bool grid_fit(const struct time_series *series, uint64_t period, uint64_t range, struct grid *grid);
/* How long after the nearest point `time` is, which may be negative; and that point's number. */
double grid_offset(const struct grid *grid, uint64_t time, int64_t *point);
