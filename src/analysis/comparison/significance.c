#include "analysis/comparison/significance.h"

#include <math.h>

enum {
    /* The assumed variation weighs as much as this many degrees of freedom of observed spread. */
    WEIGHT_OF_ASSUMPTION = 4,
    /* From here on, Student's distribution is as good as normal. */
    MOST_DEGREES_OF_FREEDOM = 200,
    /* A counted total may be off by this many periods, because the last ones are unfinished. */
    UNFINISHED_PERIODS = 2,
};

/* The sampling variance of one run whose expected cost is `mean`. */
static double sampling_variance(double mean, double step, enum sampling_model model)
{
    if (model == COUNTED_COST)
        return pow(UNFINISHED_PERIODS * step, 2);
    return model == SAMPLED_SHARE ? mean * MAX(1 - mean, step) * step : mean * step;
}

/* The part of a cost that a variation from run to run is relative to. */
static double varying_part(double mean, enum sampling_model model)
{
    return model == SAMPLED_SHARE ? mean * (1 - mean) : mean;
}

double observed_variation(const struct measurement sides[SIDE_COUNT], enum sampling_model model)
{
    double excess = 0, degrees = 0;
    for (const struct measurement *side = sides; side < sides + SIDE_COUNT; side++) {
        double varying = varying_part(side->mean, model);
        if (varying <= 0)
            continue;
        excess += (side->squares - (side->runs - 1) * sampling_variance(side->mean, side->step, model)) /
                  (varying * varying);
        degrees += side->runs - 1;
    }
    return excess > 0 && degrees > 0 ? sqrt(excess / degrees) : 0;
}

/*
 * The sampling variance of the difference if both sides have the same true cost. It is the larger one when a
 * side with a low sampling rate happens to have no sample of a function.
 */
static double pooled_sampling_variance(const struct measurement sides[SIDE_COUNT], enum sampling_model model)
{
    double samples = 0, samples_per_cost = 0, variance = 0;
    for (const struct measurement *side = sides; side < sides + SIDE_COUNT; side++) {
        samples += side->runs * side->mean / side->step;
        samples_per_cost += side->runs / side->step;
    }
    for (const struct measurement *side = sides; side < sides + SIDE_COUNT; side++)
        variance += sampling_variance(samples / samples_per_cost, side->step, model) / side->runs;
    return variance;
}

struct difference difference_between(const struct measurement sides[SIDE_COUNT], enum sampling_model model,
                                     double variation)
{
    variation = MAX(variation, ASSUMED_VARIATION_PERCENT / 100);
    /* Variances of the difference, and the observed squares in units of one run's expected variance. */
    double sampling = 0, assumed = 0, scaled_squares = 0, observed_degrees = 0;
    for (const struct measurement *side = sides; side < sides + SIDE_COUNT; side++) {
        double from_sampling = sampling_variance(side->mean, side->step, model),
               from_variation = pow(variation * varying_part(side->mean, model), 2);
        sampling += from_sampling / side->runs;
        assumed += from_variation / side->runs;
        if (side->mean > 0) {
            scaled_squares += side->squares / (from_sampling + from_variation);
            observed_degrees += side->runs - 1;
        }
    }
    sampling = MAX(sampling, pooled_sampling_variance(sides, model));
    double variance = sampling + assumed, degrees = MOST_DEGREES_OF_FREEDOM;
    if (observed_degrees > 0) {
        double dispersion = scaled_squares / observed_degrees; /* 1 if the spread is just as expected */
        double moderated =
            (WEIGHT_OF_ASSUMPTION + scaled_squares) / (WEIGHT_OF_ASSUMPTION + observed_degrees);
        variance = MAX(sampling, variance * MAX(dispersion, moderated));
        /*
         * The more the runs' spread exceeds the assumed one, the fewer degrees of freedom the assumption
         * adds.
         */
        degrees = MIN(degrees, observed_degrees + 2 * WEIGHT_OF_ASSUMPTION / MAX(dispersion, 1));
    }
    return (struct difference){.value = sides[SIDE_AFTER].mean - sides[SIDE_BEFORE].mean,
                               .standard_error = sqrt(variance),
                               .degrees_of_freedom = (unsigned)degrees};
}

/* Both tails of Student's distribution, from its finite series in the angle atan(t / sqrt(degrees)). */
static double tails_beyond_angle(double angle, unsigned degrees)
{
    bool is_odd = degrees % 2;
    double cosine = cos(angle), term = is_odd ? cosine : 1, sum = 0;
    for (unsigned power = is_odd; power < degrees - 1; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return MAX(0, 1 - (is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum));
}

double difference_p_value(const struct difference *difference)
{
    double angle =
        atan2(fabs(difference->value), difference->standard_error * sqrt(difference->degrees_of_freedom));
    return tails_beyond_angle(angle, difference->degrees_of_freedom);
}

double difference_margin(const struct difference *difference, double p_value)
{
    enum { BISECTIONS = 40 }; /* which give twelve digits */
    double low = 0, high = M_PI_2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        if (tails_beyond_angle(middle, difference->degrees_of_freedom) > p_value)
            low = middle;
        else
            high = middle;
    }
    return tan(high) * sqrt(difference->degrees_of_freedom) * difference->standard_error;
}

double typical_margin(const struct measurement sides[SIDE_COUNT], enum sampling_model model, double variation,
                      double mean, double p_value)
{
    double from_variation =
        pow(MAX(variation, ASSUMED_VARIATION_PERCENT / 100) * varying_part(mean, model), 2);
    struct measurement typical[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        typical[side] = sides[side];
        typical[side].mean = mean;
        typical[side].squares =
            (sides[side].runs - 1) * (sampling_variance(mean, sides[side].step, model) + from_variation);
    }
    struct difference difference = difference_between(typical, model, variation);
    return difference_margin(&difference, p_value);
}
