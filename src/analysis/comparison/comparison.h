/*
 * Compares two sets of runs, in total and row by row. Both sides are held in one profile.
 *
 * A side's cost is the weight of all its runs divided by the sum of their extents. The basis says what a
 * run's extent is: 1 for totals, its elapsed seconds for a cost per second, or its total weight for shares.
 */
#pragma once

#include "analysis/comparison/significance.h"
#include "analysis/profile/rows.h"

enum basis { BASIS_TOTAL, BASIS_PER_SECOND, BASIS_SHARE, BASIS_AUTOMATIC };

/* The usual level for one test. A total is significant if its p-value is below this. */
#define TOTAL_SIGNIFICANCE 0.05
/* The accepted probability that chance alone makes at least one row of a table significant. */
#define TABLE_SIGNIFICANCE 0.01

struct comparison_options {
    enum basis basis;
    bool by_file;         /* rows are files rather than functions */
    bool with_callees;    /* a row's cost includes that of its callees */
    double percent_limit; /* views leave out rows below this share on both sides */
};

struct change {
    const struct frame *frame;         /* NULL for the total */
    struct weight weights[SIDE_COUNT]; /* summed over the runs */
    /* Depending on the basis: the event's units per run, its units per second, or a fraction of the total. */
    double costs[SIDE_COUNT];
    struct difference difference;
    bool significant;
};

struct compared_side {
    size_t runs;
    double extent;       /* summed over the runs */
    double mean_cost;    /* the mean cost of a run, in the event's unit, whatever the basis */
    double mean_elapsed; /* nanoseconds; 0 if that is not known */
    /* The standard deviation of the runs' totals, on the comparison's basis; 0 for one run. */
    double deviation;
    bool is_time;        /* its costs are nanoseconds */
    bool is_folded_text; /* so its counts have no known unit */
};

/* A typical row of this cost must change by more than `margin` to be significant. */
struct noise_level {
    double cost, margin;
};

/* There are two levels for each halving of the cost, so the last is about a millionth of the total. */
enum { NOISE_LEVELS = 40 };

/* The comparison of one event. */
struct comparison {
    const struct profile_event *event;
    struct compared_side sides[SIDE_COUNT];
    struct change total;
    VECTOR(struct change) changes; /* largest first; empty unless both sides have the event */
    /*
     * Levels of decreasing cost, starting at the larger side's total. With these a view can judge a part of a
     * row, such as one call path.
     */
    struct noise_level noise[NOISE_LEVELS];
};

typedef VECTOR(struct comparison) comparison_list;

/*
 * Checks that the runs can be compared, and replaces BASIS_AUTOMATIC by the basis that suits them. Folded
 * text names no event, so it is moved to the recordings' event.
 */
bool comparison_prepare(struct profile *profile, enum basis *basis, struct error *error);
/* One comparison for each of the profile's events, in their order. */
comparison_list comparisons_build(const struct profile *profile, const struct comparison_options *options);
void comparisons_free(comparison_list *comparisons);

static inline bool comparison_has_both_sides(const struct comparison *comparison)
{
    return comparison->total.weights[SIDE_BEFORE].period && comparison->total.weights[SIDE_AFTER].period;
}

/* `amount`, which is on the comparison's basis, as a percentage of the earlier total. */
static inline double comparison_percent(const struct comparison *comparison, double amount)
{
    return percent_of(amount, comparison->total.costs[SIDE_BEFORE]);
}

/* The first run for which `ran_to_end` is as given, or NULL. */
const struct profile_run *comparison_find_run(const struct profile *profile, bool ran_to_end);
