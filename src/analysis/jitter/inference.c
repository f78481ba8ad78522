#include "analysis/jitter/inference.h"

#include "analysis/jitter/period.h"
#include "base/clock.h"
#include "base/sort.h"

#include <math.h>

/*
 * The thresholds in this file were chosen by judgement, with no recorded measurement behind any single one.
 * `scripts/bench jitter-causes` measures the accuracy that they give together: see docs/accuracy.md. A
 * tolerance is a fraction of the larger of the two values that are compared.
 *
 * A gap is a time in which the measuring thread did not run. A cluster is a group of gaps of similar length.
 * A count is a number of events, such as SMIs, whose times are unknown. A grid is a series of evenly spaced
 * points in time, and its reach is how near to a point a gap must start to match it (see period.h).
 */

/* Periods are sought in slices of this length, over which two clocks drift apart by only microseconds. */
#define SLICE_LENGTH (3 * SECOND)
/*
 * A frequency change stops a core for at most this long, and changes APERF/MPERF by more than the tolerance.
 */
#define LONGEST_TRANSITION (200 * MICROSECOND)
#define FREQUENCY_TOLERANCE 0.02
/*
 * With a low threshold, cache misses and the like give thousands of gaps that are shorter than any interrupt.
 * Searching them for periods would take most of the time, and they would hide the periods of longer gaps. So
 * they are left out of a search that has more than MOST_TINY_GAPS of them.
 */
#define TINY_GAP MICROSECOND
enum { MOST_TINY_GAPS = 512 };
/* A shorter time off the CPU is not put down to cgroup throttling. */
#define SHORTEST_THROTTLING (MILLISECOND / 2)

/*
 * A new cluster starts where a length exceeds the next shorter one by a certain fraction. That fraction is
 * this scale divided by the number of gaps, and is kept between the two limits. The more gaps there are, the
 * closer the lengths of one cause lie together.
 */
#define CLUSTER_STEP_SCALE 20.0
#define LEAST_CLUSTER_STEP 0.03
#define MOST_CLUSTER_STEP 0.5
/* To match a count, gaps are clustered with each of these ratios in turn, from coarse to fine. */
static const double matching_ratios[] = {3, 1.5, 1.2};

/*
 * How closely the number of gaps must match a count. Periodic gaps need match less closely, because their
 * period is evidence too.
 */
#define SMI_COUNT_TOLERANCE 0.02
#define COUNT_TOLERANCE 0.08
#define PERIODIC_COUNT_TOLERANCE 0.15

/* How closely clusters of different windows must agree to be reported as one cause. */
#define SAME_PERIOD_TOLERANCE 0.002
#define SAME_LENGTH_TOLERANCE 0.25
#define SAME_PERIODIC_LENGTH_TOLERANCE 0.7

/* A tick's gap starts about this long after the tick is due. */
#define TICK_DELAY (2 * MICROSECOND)

enum {
    MOST_GRIDS = 6, /* This bounds the time of one search for periods. */
    FEWEST_IN_CLUSTER = 8,
    FEWEST_TO_MATCH = 10, /* Smaller counts match the size of some cluster by chance. */
    FEWEST_SMIS_TO_MATCH = 2,
    STALL_FACTOR = 8, /* A gap this many times the usual length has a further cause. */
    /* A cluster without a period must hold an eighth of the unexplained gaps. */
    CLUSTER_SHARE_DIVISOR = 8,
    WIDEST_CLUSTER_RATIO = 2, /* between its longest and its shortest gap */
    /* Periodic gaps come from outside the kernel if every count is below four fifths of their number. */
    SHORTFALL_DIVISOR = 5,
    /* If a grid point lies inside a gap, their distance counts as 1/16 of that from the gap's start. */
    COVERED_POINT_DIVISOR = 16,
};

/*
 * How far a gap may lie from its point of a grid: a multiple of the grid's reach, or the period over a
 * divisor.
 */
enum {
    ALIGNED_TICK_DIVISOR = 64, /* The tick's grid lies this near to the period's multiples. */
    TICK_REACH_FACTOR = 3,     /* A tick gets the larger of these two distances. */
    TICK_PERIOD_DIVISOR = 32,
    GRID_REACH_FACTOR = 2, /* Any other period gets the smaller of these two. */
    GRID_PERIOD_DIVISOR = 10,
};

/* If other causes already explain all of a gap, a tick in it gets at most a third of the first one's time. */
enum { TICK_SHARE_DIVISOR = 3 };

/* A gap in a group, with the length by which the group is sorted. */
struct member {
    uint64_t ns;
    struct gap *gap;
};
typedef VECTOR(struct member) member_vector;

/* The gaps that are being explained, in time order, and the counts of their window. */
struct inference {
    struct jitter *jitter;
    struct gap *first, *end;
    jitter_counts *counts;
};

/* The gaps whose unexplained time lies between two lengths. */
struct cluster {
    uint64_t shortest, longest, median;
    size_t size; /* the number of gaps */
};
typedef VECTOR(struct cluster) cluster_vector;

static bool in_cluster(const struct gap *gap, const struct cluster *cluster)
{
    uint64_t ns = gap_unexplained(gap);
    return ns >= cluster->shortest && ns <= cluster->longest;
}

static void explain_cluster(const struct inference *inference, const struct cluster *cluster, uint32_t cause)
{
    for (struct gap *gap = inference->first; gap < inference->end; gap++)
        if (in_cluster(gap, cluster))
            gap_add_part(gap, cause, gap->ns, 1);
}

static uint64_t median_of(member_vector *members)
{
    vector_sort_by_key(members, ns);
    return members->count ? members->items[members->count / 2].ns : 0;
}

/*
 * Sorts the gaps by unexplained time, and starts a new cluster wherever a length is more than `ratio` times
 * the one before. With 0, the ratio is chosen from the number of gaps.
 */
static void find_clusters(const struct inference *inference, double ratio, cluster_vector *clusters)
{
    AUTO_VECTOR u64_vector lengths = {0};
    for (const struct gap *gap = inference->first; gap < inference->end; gap++)
        if (gap_unexplained(gap))
            vector_push(&lengths, gap_unexplained(gap));
    numbers_sort(&lengths);
    ratio = ratio > 0 ? ratio
                      : 1 + MAX(LEAST_CLUSTER_STEP,
                                MIN(MOST_CLUSTER_STEP, CLUSTER_STEP_SCALE / (double)(lengths.count + 1)));
    for (size_t first = 0, end = 1; end <= lengths.count; end++) {
        if (end < lengths.count && (double)lengths.items[end] <= ratio * (double)lengths.items[end - 1])
            continue;
        vector_push(clusters, (struct cluster){.shortest = lengths.items[first],
                                               .longest = lengths.items[end - 1],
                                               .median = lengths.items[(first + end) / 2],
                                               .size = end - first});
        first = end;
    }
}

static bool nearly_equal(double a, double b, double tolerance)
{
    return fabs(a - b) <= tolerance * MAX(a, b);
}

/*
 * Finds or adds the cause for gaps of this length and period, so that it is the same in every window.
 * `period` is 0 if they have none.
 */
static uint32_t cluster_cause(struct jitter *jitter, enum cause_kind kind, double period, double length)
{
    vector_each(cause, &jitter->causes)
        if (cause->length > 0 && cause->kind == kind &&
            nearly_equal(cause->period, period, SAME_PERIOD_TOLERANCE) &&
            nearly_equal(cause->length, length,
                         period > 0 ? SAME_PERIODIC_LENGTH_TOLERANCE : SAME_LENGTH_TOLERANCE))
            return (uint32_t)(cause - jitter->causes.items);
    AUTO_FREE char *name =
        period <= 0 ? text_format("about %s, with no period", DURATION(length))
                    : text_format("%s, %.*f times a second%s", DURATION(length), period > SECOND ? 3 : 1,
                                  SECOND / period, kind == CAUSE_OUTSIDE ? ", outside this kernel" : "");
    uint32_t cause = jitter_cause(jitter, kind, period > 0 ? EVIDENCE_INFERRED : EVIDENCE_NONE, name);
    if (cause != FURTHER_CAUSES) {
        jitter->causes.items[cause].period = period;
        jitter->causes.items[cause].length = length;
    }
    return cause;
}

static enum cause_kind kind_of(const struct inference *inference, uint32_t cause)
{
    return inference->jitter->causes.items[cause].kind;
}

/* A core stops while it changes its frequency. */
static void infer_transitions(const struct inference *inference)
{
    for (struct gap *gap = inference->first; gap + 1 < inference->end; gap++)
        if (!gap->part_count && gap->ns <= LONGEST_TRANSITION && gap->speed && gap[1].speed &&
            !nearly_equal(gap->speed, gap[1].speed, FREQUENCY_TOLERANCE))
            gap_add_part(
                gap, jitter_cause(inference->jitter, CAUSE_FREQUENCY, EVIDENCE_COUNTED, "frequency change"),
                gap->ns, 1);
}

static uint64_t time_off_cpu(const struct inference *inference, const struct gap *gap)
{
    uint64_t ns = 0;
    for (size_t i = 0; i < gap->part_count; i++)
        ns += kind_of(inference, gap->parts[i].cause) == CAUSE_TASK ? gap->parts[i].ns : 0;
    return ns;
}

static void blame_throttling(const struct inference *inference, struct gap *gap, uint32_t cause)
{
    struct gap old = *gap;
    gap->part_count = 0;
    for (size_t i = 0; i < old.part_count; i++)
        if (kind_of(inference, old.parts[i].cause) != CAUSE_TASK)
            gap->parts[gap->part_count++] = old.parts[i];
    gap_add_part(gap, cause, time_off_cpu(inference, &old), 1);
}

/*
 * The tasks that run while our cgroup is throttled are not the cause of the gap. The kernel gives only a
 * count and a total time, so the longest times off the CPU that fit are taken to be the throttled ones.
 */
static void match_throttling(const struct inference *inference, struct jitter_count *count)
{
    AUTO_VECTOR member_vector absences = {0};
    for (struct gap *gap = inference->first; gap < inference->end; gap++)
        if (time_off_cpu(inference, gap) >= SHORTEST_THROTTLING)
            vector_push(&absences, (struct member){.ns = time_off_cpu(inference, gap), .gap = gap});
    vector_sort_by_key(&absences, ns);
    for (size_t i = absences.count; i-- && count->events;) {
        /* A gap of more than twice the throttled time that is left has another cause. */
        if (absences.items[i].ns / 2 > count->ns)
            continue;
        blame_throttling(inference, absences.items[i].gap, count->cause);
        count->ns = subtract_saturating(count->ns, absences.items[i].ns);
        count->events--;
    }
    count->events = 0;
}

/* If exactly one cluster has about as many gaps as there were events, those events caused its gaps. */
static void match_count_at(const struct inference *inference, struct jitter_count *count, double ratio)
{
    AUTO_VECTOR cluster_vector clusters = {0};
    bool is_smi = kind_of(inference, count->cause) == CAUSE_SMI;
    if (count->events < (is_smi ? FEWEST_SMIS_TO_MATCH : FEWEST_TO_MATCH))
        return;
    find_clusters(inference, ratio, &clusters);
    const struct cluster *match = NULL;
    size_t matches = 0;
    vector_each(cluster, &clusters) {
        if (nearly_equal((double)cluster->size, (double)count->events,
                         is_smi ? SMI_COUNT_TOLERANCE : COUNT_TOLERANCE)) {
            match = cluster;
            matches++;
        }
    }
    if (matches != 1)
        return;
    explain_cluster(inference, match, count->cause);
    count->events = 0;
}

static void match_count(const struct inference *inference, struct jitter_count *count)
{
    for (size_t i = 0; i < COUNT_OF(matching_ratios); i++)
        match_count_at(inference, count, matching_ratios[i]);
}

/*
 * Collects the start times of a cluster's gaps. No gap can start during another, so the time inside gaps is
 * added up as `hidden_ns`.
 */
static void collect_start_times(const struct inference *inference, const struct cluster *cluster,
                                struct time_series *series)
{
    uint64_t hidden_ns = 0;
    for (const struct gap *gap = inference->first; gap < inference->end; gap++) {
        if (in_cluster(gap, cluster)) {
            vector_push(&series->times, gap->time);
            series->hidden_ns = hidden_ns;
        }
        if (series->times.count)
            hidden_ns = add_saturating(hidden_ns, gap->ns);
    }
}

/*
 * For each point of the grid, finds the nearest gap of the cluster within `reach`, or the one that covers it.
 */
static void find_members(const struct inference *inference, const struct cluster *cluster,
                         const struct grid *grid, double reach, member_vector *members)
{
    int64_t point, last = INT64_MIN;
    double nearest = 0;
    for (struct gap *gap = inference->first; gap < inference->end; gap++) {
        double offset = grid_offset(grid, gap->time, &point);
        double distance =
            offset > 0 ? offset : MAX(-offset - (double)gap->ns, -offset / COVERED_POINT_DIVISOR);
        if (!in_cluster(gap, cluster) || distance > reach || (point == last && distance >= nearest))
            continue;
        members->count -= point == last;
        vector_push(members, (struct member){.ns = gap_unexplained(gap), .gap = gap});
        last = point;
        nearest = distance;
    }
}

/*
 * Charges a gap to the tick. If the tick led to a context switch or fell into a stall, it gets only its usual
 * length.
 */
static void add_tick(struct gap *gap, uint32_t cause, uint64_t usual)
{
    uint64_t left = gap_unexplained(gap);
    if (!left && gap->part_count)
        gap->parts[0].ns -= MIN(usual, gap->parts[0].ns / TICK_SHARE_DIVISOR);
    gap_add_part(gap, cause, left > STALL_FACTOR * usual ? usual : gap->ns, 1);
}

/*
 * Finds the gaps of the scheduler's tick, whose period is known. It is due at the multiples of that period,
 * unless the kernel is old or staggers the ticks of its CPUs (skew_tick).
 */
static void infer_tick(const struct inference *inference, struct jitter_count *count)
{
    static const struct cluster every_gap = {.shortest = 0, .longest = UINT64_MAX};
    struct time_series series = {0};
    struct grid grid;
    collect_start_times(inference, &every_gap, &series);
    bool is_aligned = grid_fit(&series, count->period, count->period / ALIGNED_TICK_DIVISOR, &grid);
    bool found = is_aligned || grid_fit(&series, count->period, 0, &grid);
    vector_free(&series.times);
    AUTO_VECTOR member_vector members = {0};
    if (!found)
        return;
    /*
     * In a VM, the host's tick can drift close to ours and then fit the grid better. So ignore the fitted
     * phase, and take the gaps that start just after our tick is due.
     */
    if (is_aligned)
        grid = (struct grid){
            .origin = grid.origin, .period = grid.period, .phase = TICK_DELAY, .reach = grid.reach};
    find_members(inference, &every_gap, &grid,
                 MAX(TICK_REACH_FACTOR * grid.reach, grid.period / TICK_PERIOD_DIVISOR), &members);
    /* The kernel must have counted timer interrupts for at least half of these gaps. */
    if (count->events < members.count / 2)
        return;
    uint32_t cause = jitter_cause(inference->jitter, CAUSE_IRQ, EVIDENCE_INFERRED, TICK_NAME);
    uint64_t usual = MAX(median_of(&members), MICROSECOND);
    vector_each(member, &members)
        add_tick(member->gap, cause, usual);
    count->events = subtract_saturating(count->events, members.count);
}

/*
 * Chooses the cause of `size` periodic gaps. They come from outside the kernel only if no count of untraced
 * interrupts is large enough to account for them.
 */
static uint32_t periodic_cause(const struct inference *inference, const struct grid *grid, size_t size,
                               uint64_t length)
{
    uint64_t most = 0;
    vector_each(count, inference->counts) {
        if (size >= FEWEST_TO_MATCH &&
            nearly_equal((double)count->events, (double)size, PERIODIC_COUNT_TOLERANCE)) {
            count->events = subtract_saturating(count->events, size);
            return count->cause;
        }
        most = MAX(most, count->events);
    }
    return cluster_cause(inference->jitter,
                         most < size - size / SHORTFALL_DIVISOR ? CAUSE_OUTSIDE : CAUSE_UNKNOWN, grid->period,
                         (double)length);
}

static bool infer_period(const struct inference *inference, const struct cluster *cluster)
{
    struct time_series series = {0};
    struct grid grid;
    collect_start_times(inference, cluster, &series);
    bool found = grid_find(&series, &grid);
    vector_free(&series.times);
    if (!found)
        return false;
    AUTO_VECTOR member_vector members = {0};
    find_members(inference, cluster, &grid,
                 MIN(GRID_REACH_FACTOR * grid.reach, grid.period / GRID_PERIOD_DIVISOR), &members);
    uint64_t usual = median_of(&members);
    /* A far longer gap that happens to start on the grid has another cause. */
    while (members.count && vector_last(&members)->ns / STALL_FACTOR > usual)
        members.count--;
    uint32_t cause = periodic_cause(inference, &grid, members.count, usual);
    vector_each(member, &members)
        gap_add_part(member->gap, cause, member->ns, 1);
    return true;
}

static void infer_periods(const struct inference *inference)
{
    AUTO_VECTOR cluster_vector clusters = {0};
    size_t grids = 0;
    /* hwlat and timerlat measure at fixed intervals, so their own period would be found. */
    if (inference->jitter->setup.source == SOURCE_HWLAT || inference->jitter->setup.source == SOURCE_TIMERLAT)
        return;
    size_t tiny = 0;
    for (const struct gap *gap = inference->first; gap < inference->end; gap++)
        tiny += gap->ns < TINY_GAP && gap_unexplained(gap);
    struct cluster searched = {.shortest = tiny > MOST_TINY_GAPS ? TINY_GAP : 1, .longest = UINT64_MAX};
    while (grids < MOST_GRIDS && infer_period(inference, &searched))
        grids++;
    find_clusters(inference, 0, &clusters);
    vector_each(cluster, &clusters)
        while (clusters.count > 1 && cluster->size >= FEWEST_IN_CLUSTER &&
               cluster->shortest >= searched.shortest && grids < MOST_GRIDS &&
               infer_period(inference, cluster))
            grids++;
}

static struct inference inference_over(struct jitter *jitter, struct gap_window *window)
{
    vector_reserve(&window->gaps, 1);
    vector_sort_by_key(&window->gaps, time);
    return (struct inference){.jitter = jitter,
                              .first = window->gaps.items,
                              .end = window->gaps.items + window->gaps.count,
                              .counts = &window->counts};
}

static void infer_by_slice(const struct inference *whole)
{
    for (struct inference slice = *whole; slice.first < whole->end; slice.first = slice.end) {
        slice.end = slice.first + count_up_to_key(slice.first, (size_t)(whole->end - slice.first), time,
                                                  slice.first->time + SLICE_LENGTH);
        vector_each(count, whole->counts)
            if (count->period)
                infer_tick(&slice, count);
        infer_periods(&slice);
    }
}

void infer_recent(struct jitter *jitter, struct gap_window *window)
{
    struct inference inference = inference_over(jitter, window);
    infer_transitions(&inference);
    vector_each(count, &window->counts) {
        if (kind_of(&inference, count->cause) == CAUSE_TASK)
            match_throttling(&inference, count);
        else if (kind_of(&inference, count->cause) == CAUSE_SMI)
            match_count(&inference, count);
    }
    infer_by_slice(&inference);
    vector_each(count, &window->counts)
        match_count(&inference, count);
}

void infer_leftover(struct jitter *jitter, struct gap_window *window)
{
    struct inference inference = inference_over(jitter, window);
    AUTO_VECTOR cluster_vector clusters = {0};
    vector_each(count, &window->counts)
        match_count(&inference, count);
    infer_periods(&inference);
    find_clusters(&inference, 0, &clusters);
    size_t left = 0;
    vector_each(cluster, &clusters)
        left += cluster->size;
    /* A few similar lengths out of a wide spread do not suggest a common cause. */
    vector_each(cluster, &clusters)
        if (cluster->size >= MAX(FEWEST_IN_CLUSTER, left / CLUSTER_SHARE_DIVISOR) &&
            cluster->longest / WIDEST_CLUSTER_RATIO <= cluster->shortest)
            explain_cluster(&inference, cluster,
                            cluster_cause(jitter, CAUSE_UNKNOWN, 0, (double)cluster->median));
}
