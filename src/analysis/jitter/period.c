#include "analysis/jitter/period.h"

#include "base/histogram.h"
#include "base/sort.h"

#include <math.h>

#define LEAST_SURPRISE 36.0
#define LEAST_FILLED 0.4
enum {
    LEAST_HITS = 8,
    SHORTEST_PERIOD = 10000,
    NARROWEST = 1000,
    CANDIDATES = 24,
    MOST_PARTS = 32,
    MOST_DISTANCES = 200000,
    DISTANCE_BITS = 6
};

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

/* A burst fills only one point. */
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

static double count_points(const struct time_series *series, double period)
{
    uint64_t span = span_of(series);
    return (double)MAX(subtract_saturating(span, series->blind), span / 8) / period + 1;
}

/* How unlikely it is that chance fills this many of the grid's points. */
static double surprise_of(const struct time_series *series, const struct grid *grid)
{
    double hits = count_hits(series, grid);
    double points = MAX(count_points(series, grid->period), hits), filled = hits / points;
    double chance = 1 - exp(-(double)series->times.count * 2 * grid->reach / grid->period / points);
    /* Gaps cannot overlap, so dense ones are more even than chance would have them. */
    if (hits < LEAST_HITS || filled < LEAST_FILLED || filled < 2 * chance)
        return 0;
    return hits * log(filled / chance) +
           (filled < 1 ? (points - hits) * log((1 - filled) / (1 - chance)) : 0);
}

/* The phases of the times in order, and then again one period later. */
static void fold(const struct time_series *series, const struct grid *grid, uint64_t range,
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

/* Sets the phase and reach at which the times are densest. */
static bool place(const struct time_series *series, uint64_t range, struct grid *grid)
{
    AUTO_VECTOR u64_vector phases = {0};
    fold(series, grid, range, &phases);
    struct grid trial = *grid;
    for (uint64_t width = MAX((uint64_t)grid->period / 4096, NARROWEST); width <= (uint64_t)grid->period / 6;
         width += width / 2) {
        size_t most = 0;
        /* Asking only whether a window beats the best so far keeps the branch predictable. */
        for (size_t first = 0; first < phases.count / 2; first++)
            for (; first + most < phases.count && phases.items[first + most] - phases.items[first] <= width;
                 most++)
                trial.phase = (double)(phases.items[first] + phases.items[first + most]) / 2;
        trial.reach = (double)width / 2 + 1;
        trial.surprise = most >= LEAST_HITS ? surprise_of(series, &trial) : 0;
        if (trial.surprise > grid->surprise)
            *grid = trial;
    }
    return grid->surprise >= LEAST_SURPRISE;
}

bool grid_fit(const struct time_series *series, uint64_t period, uint64_t range, struct grid *grid)
{
    if (series->times.count < LEAST_HITS || period < SHORTEST_PERIOD)
        return false;
    *grid = (struct grid){.origin = series->times.items[0] / period * period, .period = (double)period};
    return place(series, range, grid);
}

/* The most common distance within `reach` of this one; 0 if few are that far apart. */
static double common_distance(const u64_vector *times, double distance, double reach)
{
    AUTO_VECTOR u64_vector found = {0};
    uint64_t least = (uint64_t)(distance - reach), most = (uint64_t)(distance + reach);
    for (size_t from = 0, first = 0; from < times->count; from++) {
        while (first < times->count && times->items[first] < times->items[from] + least)
            first++;
        for (size_t to = first;
             to < MIN(times->count, first + 8) && times->items[to] <= times->items[from] + most; to++)
            vector_push(&found, times->items[to] - times->items[from]);
    }
    if (found.count < LEAST_HITS / 2)
        return 0;
    numbers_sort(&found);
    size_t part = found.count / 3, best = 0;
    for (size_t i = 0; i + part < found.count; i++)
        if (found.items[i + part] - found.items[i] < found.items[best + part] - found.items[best])
            best = i;
    uint64_t middle = found.items[best + part / 2];
    return (double)middle;
}

/* Measures the period over ever more of its repeats. */
static double refine(const struct time_series *series, double period)
{
    double most = (double)span_of(series) / period / 2;
    for (uint64_t step = 1;; step *= 6) {
        double repeats = MIN((double)step, MAX(floor(most), 1));
        double distance = common_distance(&series->times, repeats * period, period / 24);
        period = distance > 0 ? distance / repeats : period;
        if (distance <= 0 || (double)step >= most)
            return period;
    }
}

/* The distances that are far more common than those a little longer or shorter. */
static void find_candidates(const u64_vector *times, u64_vector *candidates)
{
    AUTO_FREE uint32_t *bins = memory_new(HISTOGRAM_BINS(DISTANCE_BITS), sizeof *bins);
    size_t neighbours = MIN(MAX(MOST_DISTANCES / times->count, 8), 48);
    for (size_t from = 0; from < times->count; from++)
        for (size_t to = from + 1; to < MIN(times->count, from + 1 + neighbours); to++)
            bins[histogram_bin(times->items[to] - times->items[from], DISTANCE_BITS)]++;
    size_t end = histogram_bin((*vector_last(times) - times->items[0]) / (LEAST_HITS - 2), DISTANCE_BITS);
    for (size_t bin = histogram_bin(SHORTEST_PERIOD, DISTANCE_BITS); bin <= end; bin++) {
        double peak = bins[bin] + MAX(bins[bin - 1], bins[bin + 1]), around = 0;
        for (size_t away = 3; away < 11; away++)
            around += (bins[bin - away] + bins[bin + away]) / 8.0;
        double excess = (peak - around) / sqrt(around + 1);
        if (bins[bin] >= bins[bin - 1] && bins[bin] > bins[bin + 1] && excess >= 3)
            vector_push(candidates, histogram_floor(bin, DISTANCE_BITS));
    }
}

/* Times that take random points of a finer grid can fill one of its multiples by luck. */
static bool lies_on_finer_grid(const struct time_series *series, const struct grid *grid)
{
    double hits = count_hits(series, grid);
    for (int parts = 2; parts <= MOST_PARTS; parts++) {
        struct grid finer = *grid;
        finer.period /= parts;
        double between = count_hits(series, &finer) - hits;
        double by_chance = ((double)series->times.count - hits) * 2 * grid->reach / finer.period;
        if (between > 3 * by_chance && between >= hits * (parts - 1) / 6)
            return true;
    }
    return false;
}

bool grid_find(const struct time_series *series, struct grid *grid)
{
    AUTO_VECTOR u64_vector candidates = {0};
    *grid = (struct grid){0};
    if (series->times.count >= LEAST_HITS)
        find_candidates(&series->times, &candidates);
    /* A period's multiples fit too, but each explains fewer times. */
    size_t tries = CANDIDATES;
    for (size_t i = 0; i < MIN(candidates.count, tries); i++) {
        /* Bursts suggest many short periods, with more points than there are times to fill. */
        if ((double)series->times.count <
            LEAST_FILLED * count_points(series, 1.1 * (double)candidates.items[i]))
            continue;
        struct grid trial = {.origin = series->times.items[0],
                             .period = refine(series, (double)candidates.items[i])};
        if (!place(series, 0, &trial) || trial.surprise <= grid->surprise ||
            lies_on_finer_grid(series, &trial))
            continue;
        *grid = trial;
        tries = MIN(tries, i + 3);
    }
    return grid->surprise > 0;
}
