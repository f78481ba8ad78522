#include "analysis/jitter/inference.h"

#include "analysis/jitter/period.h"
#include "base/clock.h"
#include "base/sort.h"

#include <math.h>

/* Two clocks keep step to within microseconds for about this long. */
#define SLICE (3 * SECOND)
#define LONGEST_TRANSITION (200 * MICROSECOND)
enum { MOST_GRIDS = 6, LEAST_CLUSTER = 8, LEAST_MATCH = 10, STALL_FACTOR = 8 };

struct member {
    uint64_t ns; /* unexplained */
    struct gap *gap;
};
typedef VECTOR(struct member) member_vector;

/* Gaps of one window, and its counts. */
struct inference {
    struct jitter *jitter;
    struct gap *first, *end;
    jitter_counts *counts;
};

/* Gaps whose unexplained time lies between two lengths. */
struct cluster {
    uint64_t shortest, longest, median;
    size_t size;
};
typedef VECTOR(struct cluster) cluster_vector;

static const struct cluster any_length = {.shortest = 1, .longest = UINT64_MAX};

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

/* Cuts the lengths where one is `jump` times the next shorter; 0 chooses by how many there are. */
static void find_clusters(const struct inference *inference, double jump, cluster_vector *clusters)
{
    AUTO_VECTOR u64_vector lengths = {0};
    for (const struct gap *gap = inference->first; gap < inference->end; gap++)
        if (gap_unexplained(gap))
            vector_push(&lengths, gap_unexplained(gap));
    numbers_sort(&lengths);
    jump = jump > 0 ? jump : 1 + MAX(0.03, MIN(0.5, 20.0 / (double)(lengths.count + 1)));
    for (size_t first = 0, end = 1; end <= lengths.count; end++) {
        if (end < lengths.count && (double)lengths.items[end] <= jump * (double)lengths.items[end - 1])
            continue;
        vector_push(clusters, (struct cluster){.shortest = lengths.items[first],
                                               .longest = lengths.items[end - 1],
                                               .median = lengths.items[(first + end) / 2],
                                               .size = end - first});
        first = end;
    }
}

static bool about(double a, double b, double tolerance)
{
    return fabs(a - b) <= tolerance * MAX(a, b);
}

/* The cause for gaps of this length, and this period or none. It is the same in every window. */
static uint32_t cluster_cause(struct jitter *jitter, enum cause_kind kind, double period, double length)
{
    vector_each(cause, &jitter->causes)
        if (cause->length > 0 && cause->kind == kind && about(cause->period, period, 0.002) &&
            about(cause->length, length, period > 0 ? 0.7 : 0.25))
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
            !about(gap->speed, gap[1].speed, 0.02))
            gap_add_part(
                gap, jitter_cause(inference->jitter, CAUSE_FREQUENCY, EVIDENCE_COUNTED, "frequency change"),
                gap->ns, 1);
}

static uint64_t time_away(const struct inference *inference, const struct gap *gap)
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
    gap_add_part(gap, cause, time_away(inference, &old), 1);
}

/* Whatever runs while our cgroup is throttled is not the cause. Those are the longest absences. */
static void match_throttling(const struct inference *inference, struct jitter_count *count)
{
    AUTO_VECTOR member_vector absences = {0};
    for (struct gap *gap = inference->first; gap < inference->end; gap++)
        if (time_away(inference, gap) >= MILLISECOND / 2)
            vector_push(&absences, (struct member){.ns = time_away(inference, gap), .gap = gap});
    vector_sort_by_key(&absences, ns);
    for (size_t i = absences.count; i-- && count->events;) {
        if (absences.items[i].ns / 2 > count->ns)
            continue;
        blame_throttling(inference, absences.items[i].gap, count->cause);
        count->ns = subtract_saturating(count->ns, absences.items[i].ns);
        count->events--;
    }
    count->events = 0;
}

/* If exactly one cluster has as many gaps as were counted, they are taken to be those. */
static void match_count_at(const struct inference *inference, struct jitter_count *count, double jump)
{
    AUTO_VECTOR cluster_vector clusters = {0};
    bool is_smi = kind_of(inference, count->cause) == CAUSE_SMI;
    if (count->events < (is_smi ? 2 : LEAST_MATCH))
        return;
    find_clusters(inference, jump, &clusters);
    const struct cluster *match = NULL;
    size_t matches = 0;
    vector_each(cluster, &clusters) {
        if (about((double)cluster->size, (double)count->events, is_smi ? 0.02 : 0.08)) {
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
    static const double jumps[] = {3, 1.5, 1.2};
    for (size_t i = 0; i < COUNT_OF(jumps); i++)
        match_count_at(inference, count, jumps[i]);
}

static void gather(const struct inference *inference, const struct cluster *cluster,
                   struct time_series *series)
{
    uint64_t blind = 0;
    for (const struct gap *gap = inference->first; gap < inference->end; gap++) {
        if (in_cluster(gap, cluster)) {
            vector_push(&series->times, gap->time);
            series->blind = blind;
        }
        if (series->times.count)
            blind = add_saturating(blind, gap->ns);
    }
}

/* For each point of the grid, the gap that is nearest to it, or that it lies in. */
static void find_members(const struct inference *inference, const struct cluster *cluster,
                         const struct grid *grid, double reach, member_vector *members)
{
    int64_t point, last = INT64_MIN;
    double nearest = 0;
    for (struct gap *gap = inference->first; gap < inference->end; gap++) {
        double offset = grid_offset(grid, gap->time, &point);
        double distance = offset > 0 ? offset : MAX(-offset - (double)gap->ns, -offset / 16);
        if (!in_cluster(gap, cluster) || distance > reach || (point == last && distance >= nearest))
            continue;
        members->count -= point == last;
        vector_push(members, (struct member){.ns = gap_unexplained(gap), .gap = gap});
        last = point;
        nearest = distance;
    }
}

/* A tick that ended in a switch of tasks, or fell into a stall, is given only its usual length. */
static void add_tick(struct gap *gap, uint32_t cause, uint64_t usual)
{
    uint64_t left = gap_unexplained(gap);
    if (!left && gap->part_count)
        gap->parts[0].ns -= MIN(usual, gap->parts[0].ns / 3);
    gap_add_part(gap, cause, left > STALL_FACTOR * usual ? usual : gap->ns, 1);
}

/* The tick's period is known. It falls on the period's multiples unless the kernel is old or skews it. */
static void infer_tick(const struct inference *inference, struct jitter_count *count)
{
    static const struct cluster every_gap = {.shortest = 0, .longest = UINT64_MAX};
    struct time_series series = {0};
    struct grid grid;
    gather(inference, &every_gap, &series);
    bool is_aligned = grid_fit(&series, count->period, count->period / 64, &grid);
    bool found = is_aligned || grid_fit(&series, count->period, 0, &grid);
    vector_free(&series.times);
    AUTO_VECTOR member_vector members = {0};
    if (!found)
        return;
    /* A host's tick that drifts past may be the denser. Ours is the one that is handled just as it is due. */
    if (is_aligned)
        grid = (struct grid){
            .origin = grid.origin, .period = grid.period, .phase = 2 * MICROSECOND, .reach = grid.reach};
    find_members(inference, &every_gap, &grid, MAX(3 * grid.reach, grid.period / 32), &members);
    if (count->events < members.count / 2)
        return;
    uint32_t cause = jitter_cause(inference->jitter, CAUSE_IRQ, EVIDENCE_INFERRED, TICK_NAME);
    uint64_t usual = MAX(median_of(&members), MICROSECOND);
    vector_each(member, &members)
        add_tick(member->gap, cause, usual);
    count->events = subtract_saturating(count->events, members.count);
}

/* Periodic gaps come from outside only if no interrupt that went untraced can account for them. */
static uint32_t periodic_cause(const struct inference *inference, const struct grid *grid, size_t size,
                               uint64_t length)
{
    uint64_t most = 0;
    vector_each(count, inference->counts) {
        if (size >= LEAST_MATCH && about((double)count->events, (double)size, 0.15)) {
            count->events = subtract_saturating(count->events, size);
            return count->cause;
        }
        most = MAX(most, count->events);
    }
    return cluster_cause(inference->jitter, most < size - size / 5 ? CAUSE_OUTSIDE : CAUSE_UNKNOWN,
                         grid->period, (double)length);
}

static bool infer_period(const struct inference *inference, const struct cluster *cluster)
{
    struct time_series series = {0};
    struct grid grid;
    gather(inference, cluster, &series);
    bool found = grid_find(&series, &grid);
    vector_free(&series.times);
    if (!found)
        return false;
    AUTO_VECTOR member_vector members = {0};
    find_members(inference, cluster, &grid, MIN(2 * grid.reach, grid.period / 10), &members);
    uint64_t usual = median_of(&members);
    /* A stall that happens to start on the grid is still a stall. */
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
    /* hwlat and timerlat look at set times, so the period would be their own. */
    if (inference->jitter->setup.source == SOURCE_HWLAT || inference->jitter->setup.source == SOURCE_TIMERLAT)
        return;
    while (grids < MOST_GRIDS && infer_period(inference, &any_length))
        grids++;
    find_clusters(inference, 0, &clusters);
    vector_each(cluster, &clusters)
        while (clusters.count > 1 && cluster->size >= LEAST_CLUSTER && grids < MOST_GRIDS &&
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
                                                  slice.first->time + SLICE);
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
    /* A few neighbours out of a wide spread are no cluster. */
    vector_each(cluster, &clusters)
        if (cluster->size >= MAX(LEAST_CLUSTER, left / 8) && cluster->longest / 2 <= cluster->shortest)
            explain_cluster(&inference, cluster,
                            cluster_cause(jitter, CAUSE_UNKNOWN, 0, (double)cluster->median));
}
