#include "analysis/jitter/period.h"

#include "base/histogram.h"
#include "base/sort.h"

#include <math.h>

/*
 * The thresholds in this file were chosen by judgement, with no recorded measurement behind any single one.
 * The test random_gaps_stay_unknown checks that together they find no period in random times: see
 * docs/accuracy.md.
 */

/* What a grid needs in order to be accepted. */
#define LEAST_SURPRISE 36.0 /* see period.h */
#define LEAST_FILLED 0.4    /* the fraction of its points that are filled */
enum {
    FEWEST_HITS = 8, /* filled points */
    /*
     * It must be this many times fuller than chance predicts. Gaps cannot overlap, so dense gaps are more
     * evenly spaced than random times, and would otherwise seem periodic.
     */
    LEAST_FILLED_OVER_CHANCE = 2,
    SHORTEST_PERIOD_NS = 10000,
    /* However much of the span was hidden, at least an eighth counts as observed. */
    LEAST_OBSERVED_DIVISOR = 8,
};

/* The widths of the window around a point that are tried, in nanoseconds and as divisors of the period. */
enum { NARROWEST_WINDOW_NS = 1000, NARROWEST_WINDOW_DIVISOR = 4096, WIDEST_WINDOW_DIVISOR = 6 };

/* Finding candidate periods, as peaks in a histogram of the distances between times. */
enum {
    DISTANCE_BITS = 6, /* 64 bins for each power of two, so a bin is at most 1.6% wide */
    /*
     * Each time is paired with enough of its successors to give about this many distances, within the limits.
     */
    WANTED_DISTANCES = 200000,
    FEWEST_NEIGHBOURS = 8,
    MOST_NEIGHBOURS = 48,
    /* A peak is compared with this many bins on each side, starting at this distance from it. */
    BACKGROUND_BINS = 8,
    BACKGROUND_START = 3,
    LEAST_PEAK_DEVIATIONS = 3, /* standard deviations above that background */
    MOST_CANDIDATES = 24,      /* This bounds the time of a search. */
    CANDIDATES_AFTER_SUCCESS = 2,
};
/* A candidate is the lower edge of a bin, so the true period may be longer by up to this factor. */
#define CANDIDATE_MARGIN 1.1

/* Refining a candidate. */
enum {
    REPEATS_GROWTH = 6,          /* Each round measures across this many times more repeats. */
    REFINING_REACH_DIVISOR = 24, /* Distances within the period over this are compared. */
    MOST_PAIRS_PER_TIME = 8,     /* This keeps bursts from making the work quadratic. */
    DENSEST_PART_DIVISOR = 3,    /* The densest third of the distances gives the estimate. */
};

/*
 * A grid is rejected if its period can be divided so that the new points are filled too: three times better
 * than chance predicts, and at least a sixth as well as the grid's own points.
 */
enum { MOST_SUBDIVISIONS = 32, FINER_OVER_CHANCE = 3, FINER_FILLED_DIVISOR = 6 };

double grid_offset(const struct grid *grid, uint64_t time, int64_t *point)
{
    double since = (double)(int64_t)(time - grid->origin) - grid->phase, nearest = rint(since / grid->period);
    *point = (int64_t)nearest;
    return since - nearest * grid->period;
}

static uint64_t span_of(const struct time_series *series)
{
    return *vector_last(&series->times) - series->times.items[0];
}

/* Counts the filled points. Several times near one point count once. */
static double count_hits(const struct time_series *series, const struct grid *grid)
{
    double hits = 0;
    int64_t point, last = INT64_MIN;
    vector_each(time, &series->times) {
        if (fabs(grid_offset(grid, *time, &point)) <= grid->reach && point != last) {
            hits++;
            last = point;
        }
    }
    return hits;
}

/* The number of points at which a time could have been observed. */
static double count_points(const struct time_series *series, double period)
{
    uint64_t span = span_of(series);
    return (double)MAX(subtract_saturating(span, series->hidden_ns), span / LEAST_OBSERVED_DIVISOR) / period +
           1;
}

/*
 * The log-likelihood ratio of the observed filling against that of random (Poisson) times; 0 if too few
 * points are filled.
 */
static double surprise_of(const struct time_series *series, const struct grid *grid, double hits)
{
    double points = MAX(count_points(series, grid->period), hits), filled = hits / points;
    double chance = 1 - exp(-(double)series->times.count * 2 * grid->reach / grid->period / points);
    if (hits < FEWEST_HITS || filled < LEAST_FILLED || filled < LEAST_FILLED_OVER_CHANCE * chance)
        return 0;
    return hits * log(filled / chance) +
           (filled < 1 ? (points - hits) * log((1 - filled) / (1 - chance)) : 0);
}

/*
 * Lists the phases of the times in order. The list is repeated one period later, so that a window can wrap
 * around.
 */
static void list_phases(const struct time_series *series, const struct grid *grid, uint64_t range,
                        u64_vector *phases)
{
    int64_t point;
    vector_each(time, &series->times) {
        double offset = grid_offset(grid, *time, &point);
        if (!range || fabs(offset) <= (double)range)
            vector_push(phases, (uint64_t)(offset + grid->period));
    }
    numbers_sort(phases);
    for (size_t i = 0, count = phases->count; i < count; i++)
        vector_push(phases, phases->items[i] + (uint64_t)grid->period);
}

/* Sets the phase and reach that make the grid most significant, and returns whether it is acceptable. */
static bool fit_phase(const struct time_series *series, uint64_t range, struct grid *grid)
{
    AUTO_VECTOR u64_vector phases = {0};
    list_phases(series, grid, range, &phases);
    struct grid trial = *grid;
    for (uint64_t width = MAX((uint64_t)grid->period / NARROWEST_WINDOW_DIVISOR, NARROWEST_WINDOW_NS);
         width <= (uint64_t)grid->period / WIDEST_WINDOW_DIVISOR; width += width / 2) {
        size_t most = 0;
        /* Asking only whether a window beats the best so far keeps the branch predictable. */
        for (size_t first = 0; first < phases.count / 2; first++)
            for (; first + most < phases.count && phases.items[first + most] - phases.items[first] <= width;
                 most++)
                trial.phase = (double)(phases.items[first] + phases.items[first + most]) / 2;
        trial.reach = (double)width / 2 + 1;
        /* Without a range, no more points than `most` are filled, which often saves counting them. */
        double best_case = range ? INFINITY : surprise_of(series, &trial, (double)most);
        if (most < FEWEST_HITS || best_case < MAX(LEAST_SURPRISE, grid->surprise))
            continue;
        trial.surprise = surprise_of(series, &trial, count_hits(series, &trial));
        if (trial.surprise > grid->surprise)
            *grid = trial;
    }
    return grid->surprise >= LEAST_SURPRISE;
}

bool grid_fit(const struct time_series *series, uint64_t period, uint64_t range, struct grid *grid)
{
    if (series->times.count < FEWEST_HITS || period < SHORTEST_PERIOD_NS)
        return false;
    *grid = (struct grid){.origin = series->times.items[0] / period * period, .period = (double)period};
    return fit_phase(series, range, grid);
}

/* The most common distance between two times that is within `reach` of `distance`; 0 if there are too few. */
static double common_distance(const u64_vector *times, double distance, double reach)
{
    AUTO_VECTOR u64_vector found = {0};
    uint64_t least = (uint64_t)(distance - reach), most = (uint64_t)(distance + reach);
    for (size_t from = 0, first = 0; from < times->count; from++) {
        while (first < times->count && times->items[first] < times->items[from] + least)
            first++;
        for (size_t to = first; to < MIN(times->count, first + MOST_PAIRS_PER_TIME) &&
                                times->items[to] <= times->items[from] + most;
             to++)
            vector_push(&found, times->items[to] - times->items[from]);
    }
    if (found.count < FEWEST_HITS / 2)
        return 0;
    numbers_sort(&found);
    size_t part = found.count / DENSEST_PART_DIVISOR, best = 0;
    for (size_t i = 0; i + part < found.count; i++)
        if (found.items[i + part] - found.items[i] < found.items[best + part] - found.items[best])
            best = i;
    uint64_t middle = found.items[best + part / 2];
    return (double)middle;
}

/* Makes the period more exact by measuring it across more and more repeats, up to half of the span. */
static double refine(const struct time_series *series, double period)
{
    double most = (double)span_of(series) / period / 2;
    for (uint64_t step = 1;; step *= REPEATS_GROWTH) {
        double repeats = MIN((double)step, MAX(floor(most), 1));
        double distance = common_distance(&series->times, repeats * period, period / REFINING_REACH_DIVISOR);
        period = distance > 0 ? distance / repeats : period;
        if (distance <= 0 || (double)step >= most)
            return period;
    }
}

/* Lists the distances that are far more common than those a little longer or shorter, in ascending order. */
static void find_candidates(const u64_vector *times, u64_vector *candidates)
{
    AUTO_FREE uint32_t *bins = memory_new(HISTOGRAM_BINS(DISTANCE_BITS), sizeof *bins);
    size_t neighbours = MIN(MAX(WANTED_DISTANCES / times->count, FEWEST_NEIGHBOURS), MOST_NEIGHBOURS);
    for (size_t from = 0; from < times->count; from++)
        for (size_t to = from + 1; to < MIN(times->count, from + 1 + neighbours); to++)
            bins[histogram_bin(times->items[to] - times->items[from], DISTANCE_BITS)]++;
    size_t end = histogram_bin((*vector_last(times) - times->items[0]) / (FEWEST_HITS - 2), DISTANCE_BITS);
    for (size_t bin = histogram_bin(SHORTEST_PERIOD_NS, DISTANCE_BITS); bin <= end; bin++) {
        /* A peak may straddle two bins, so the background is scaled to two bins as well. */
        double peak = bins[bin] + MAX(bins[bin - 1], bins[bin + 1]), around = 0;
        for (size_t away = BACKGROUND_START; away < BACKGROUND_START + BACKGROUND_BINS; away++)
            around += (bins[bin - away] + bins[bin + away]) / (double)BACKGROUND_BINS;
        double excess = (peak - around) / sqrt(around + 1);
        if (bins[bin] >= bins[bin - 1] && bins[bin] > bins[bin + 1] && excess >= LEAST_PEAK_DEVIATIONS)
            vector_push(candidates, histogram_floor(bin, DISTANCE_BITS));
    }
}

/* Times that fall on random points of a finer grid can fill one of its multiples by luck. */
static bool lies_on_finer_grid(const struct time_series *series, const struct grid *grid)
{
    double hits = count_hits(series, grid);
    for (int parts = 2; parts <= MOST_SUBDIVISIONS; parts++) {
        struct grid finer = *grid;
        finer.period /= parts;
        double between = count_hits(series, &finer) - hits;
        double by_chance = ((double)series->times.count - hits) * 2 * grid->reach / finer.period;
        if (between > FINER_OVER_CHANCE * by_chance && between >= hits * (parts - 1) / FINER_FILLED_DIVISOR)
            return true;
    }
    return false;
}

bool grid_find(const struct time_series *series, struct grid *grid)
{
    AUTO_VECTOR u64_vector candidates = {0};
    *grid = (struct grid){0};
    if (series->times.count >= FEWEST_HITS)
        find_candidates(&series->times, &candidates);
    /* The multiples of a period fit too, but explain fewer times, so the search ends soon after a success. */
    size_t tries = MOST_CANDIDATES;
    for (size_t i = 0; i < MIN(candidates.count, tries); i++) {
        /* Bursts suggest many short periods. Skip those that have too many points for the times to fill. */
        if ((double)series->times.count <
            LEAST_FILLED * count_points(series, CANDIDATE_MARGIN * (double)candidates.items[i]))
            continue;
        struct grid trial = {.origin = series->times.items[0],
                             .period = refine(series, (double)candidates.items[i])};
        if (!fit_phase(series, 0, &trial) || trial.surprise <= grid->surprise ||
            lies_on_finer_grid(series, &trial))
            continue;
        *grid = trial;
        tries = MIN(tries, i + 1 + CANDIDATES_AFTER_SUCCESS);
    }
    return grid->surprise > 0;
}
