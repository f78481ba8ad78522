/*
 * Tests whether a cost differs between two sets of runs by more than chance.
 *
 * A run's cost is uncertain for two reasons. Sampling error follows from the number of samples. Variation
 * from run to run (clock speed, caches, other load) shows only in repeated runs: one pair of runs says
 * nothing about it, and two or three runs say little. So the test starts from an assumed variation, and the
 * observed spread takes over as runs are added. This is a moderated t-test. An observed spread that is larger
 * than the assumed one is used at once. A smaller one lowers the estimate only gradually.
 */
#pragma once

#include "analysis/profile/profile.h"

/* The assumed standard deviation of a cost from run to run. `scripts/bench diff` checks what it leads to. */
#define ASSUMED_VARIATION_PERCENT 4.0

/* What the runs of one side say of a cost. */
struct measurement {
    double runs, mean;
    double squares; /* the sum of the runs' squared distances from the mean */
    double step;    /* how much the cost of one run rises with one more sample */
};

enum sampling_model {
    SAMPLED_COST,  /* a number of samples, whose variance is its mean */
    SAMPLED_SHARE, /* a fraction of all samples, which varies less as it nears 1 */
    COUNTED_COST,  /* the sum of all periods, which misses only each counter's unfinished last period */
};

struct difference {
    double value, standard_error; /* the later mean minus the earlier, and its standard error */
    unsigned degrees_of_freedom;
};

/* The relative standard deviation from run to run that sampling does not explain; 0 without repeated runs. */
double observed_variation(const struct measurement sides[SIDE_COUNT], enum sampling_model model);
/*
 * `variation` is the relative standard deviation to assume. Less than ASSUMED_VARIATION_PERCENT counts as
 * that.
 */
struct difference difference_between(const struct measurement sides[SIDE_COUNT], enum sampling_model model,
                                     double variation);
/* The probability that chance alone gives a difference of this size, in either direction. */
double difference_p_value(const struct difference *difference);
/* The size of difference that has this p-value: half the width of the confidence interval. */
double difference_margin(const struct difference *difference, double p_value);
/*
 * The margin of a cost that is `mean` on both sides, and whose runs spread as much as `variation` and
 * sampling lead one to expect. Only the sides' runs and steps are used.
 */
double typical_margin(const struct measurement sides[SIDE_COUNT], enum sampling_model model, double variation,
                      double mean, double p_value);
