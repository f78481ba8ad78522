/*
 * The running mean and standard deviation of a series of values (Welford's method). A zeroed struct is empty.
 */
#pragma once

#include <math.h>

struct spread {
    double count, mean;
    double squares; /* the sum of the squared distances from the mean */
};

static inline void spread_add(struct spread *spread, double value)
{
    double distance = value - spread->mean;
    spread->mean += distance / ++spread->count;
    spread->squares += distance * (value - spread->mean);
}

static inline double spread_deviation(const struct spread *spread)
{
    return spread->count > 1 ? sqrt(spread->squares / (spread->count - 1)) : NAN;
}

/* The standard error of the mean. */
static inline double spread_error(const struct spread *spread)
{
    return spread_deviation(spread) / sqrt(spread->count);
}
