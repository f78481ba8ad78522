#include "analysis/comparison/comparison.h"

#include "base/clock.h"
#include "base/text.h"

#include <assert.h>
#include <math.h>

/* Unseen time has no samples, but the kernel may have charged it tick by tick, usually at 250 Hz. */
#define KERNEL_TICK (4.0 * MILLISECOND)
/* A function graph times every call, but one interrupt or cache refill can add this much to a function. */
#define CALL_TIME_RESOLUTION (10.0 * MICROSECOND)
/*
 * A long wait is measured, not sampled. Short ones are polled about this often, as running threads are
 * sampled.
 */
#define WALL_TIME_RESOLUTION (1.0 * MILLISECOND)

const struct profile_run *comparison_find_run(const struct profile *profile, bool ran_to_end)
{
    vector_each(run, &profile->runs)
        if (run->ran_to_end == ran_to_end)
            return run;
    return NULL;
}

static const struct profile_run *find_run_without_times(const struct profile *profile)
{
    vector_each(run, &profile->runs)
        if (!run->elapsed_time)
            return run;
    return NULL;
}

static void move_folded_text_to_recorded_event(struct profile *profile)
{
    uint32_t recorded = UINT32_MAX;
    vector_each(context, &profile->contexts)
        if (!profile->runs.items[context->run].is_folded_text)
            recorded = MIN(recorded, context->event);
    vector_each(context, &profile->contexts)
        if (profile->runs.items[context->run].is_folded_text && recorded != UINT32_MAX)
            context->event = recorded;
    profile_finish(profile);
}

static bool choose_basis(struct profile *profile, enum basis *basis, struct error *error)
{
    const struct profile_run *firsts[SIDE_COUNT] = {0};
    vector_each(run, &profile->runs) {
        const struct profile_run *first = firsts[run->side] = firsts[run->side] ?: run;
        if (run->is_folded_text != first->is_folded_text)
            return FAIL(error, "%s and %s cannot be on one side, because only one of them is folded text",
                        first->name, run->name);
        if (run->lacks_periods != first->lacks_periods)
            return FAIL(error, "%s and %s cannot be on one side, because only one of them has periods",
                        first->name, run->name);
    }
    const struct profile_run *before = firsts[SIDE_BEFORE], *after = firsts[SIDE_AFTER];
    assert(before && after);
    if (before->is_folded_text != after->is_folded_text) {
        if (*basis != BASIS_AUTOMATIC && *basis != BASIS_SHARE)
            return FAIL(error,
                        "%s is folded text, whose counts have no unit, so only its shares can be compared "
                        "with a recording",
                        (before->is_folded_text ? before : after)->name);
        move_folded_text_to_recorded_event(profile);
        *basis = BASIS_SHARE;
    } else if (before->lacks_periods != after->lacks_periods) {
        if (*basis != BASIS_AUTOMATIC && *basis != BASIS_SHARE)
            return FAIL(error, "%s has no periods, so only its shares can be compared with an input that has",
                        (before->lacks_periods ? before : after)->name);
        *basis = BASIS_SHARE;
    }
    const struct profile_run *timeless = find_run_without_times(profile);
    if (*basis == BASIS_PER_SECOND && timeless)
        return FAIL(error, "%s does not say how long it ran, so it has no cost per second", timeless->name);
    if (*basis == BASIS_AUTOMATIC)
        *basis = timeless || !comparison_find_run(profile, false) ? BASIS_TOTAL : BASIS_PER_SECOND;
    return true;
}

static bool refuse_events(const struct profile *profile, const unsigned *sides_of_event, struct error *error)
{
    struct output names[SIDE_COUNT] = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (size_t event = 0; event < profile->events.count; event++)
            if (sides_of_event[event] & 1U << side)
                output_format(&names[side], "%s%s", names[side].size ? ", " : "",
                              profile->events.items[event].name);
    error_set(
        error,
        "the two sides have no samples of any one event to compare: the earlier has %s, and the later has %s",
        names[SIDE_BEFORE].size ? output_string(&names[SIDE_BEFORE]) : "none",
        names[SIDE_AFTER].size ? output_string(&names[SIDE_AFTER]) : "none");
    vector_each(event, &profile->events)
        if (event->is_wall)
            error_set_remedy(error, "Record both with --wall, or name an event that both have with --event.");
    output_free(&names[SIDE_BEFORE]);
    output_free(&names[SIDE_AFTER]);
    return false;
}

/* A run that is empty, or of another event, would count as one that cost nothing. */
static bool check_events(const struct profile *profile, struct error *error)
{
    enum { BOTH_SIDES = 1 << SIDE_BEFORE | 1 << SIDE_AFTER };
    AUTO_FREE unsigned *sides_of_event = memory_new(profile->events.count, sizeof *sides_of_event);
    AUTO_FREE bool *is_compared = memory_new(profile->runs.count, sizeof *is_compared);
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        if (profile->totals[top].period)
            sides_of_event[context->event] |= 1U << profile_side_of(profile, context);
    }
    bool any = false;
    call_tree_each_child(top, &profile->tree, 0) {
        const struct context *context = profile_context_of(profile, top);
        if (profile->totals[top].period && sides_of_event[context->event] == BOTH_SIDES)
            any = is_compared[context->run] = true;
    }
    if (!any)
        return refuse_events(profile, sides_of_event, error);
    for (size_t i = 0; i < profile->runs.count; i++)
        if (!is_compared[i] && !profile->runs.items[i].is_filtered)
            return FAIL(error, "%s has no samples of the events that the other recordings have",
                        profile->runs.items[i].name);
    return true;
}

bool comparison_prepare(struct profile *profile, enum basis *basis, struct error *error)
{
    return choose_basis(profile, basis, error) && check_events(profile, error);
}

/* One run's part in one event. */
struct run_part {
    struct weight total;
    uint64_t sampled_period; /* the total's period without unseen time */
    double extent;
};

/* A row or the total, summed over the runs of each side. */
struct sums {
    const struct frame *frame;
    struct weight weights[SIDE_COUNT];
    double squares[SIDE_COUNT]; /* the sum over the runs of period squared, divided by extent */
};

typedef VECTOR(struct sums) sums_list;

struct building {
    const struct profile *profile;
    const struct comparison_options *options;
    struct comparison *comparison;
    struct run_part *parts;             /* by run */
    double sample_periods[SIDE_COUNT];  /* what one sample weighs, on average */
    double weight_per_unit[SIDE_COUNT]; /* 1, unless the fractions of folded text were scaled up */
    double variation;                   /* from run to run, of a typical row; 0 until the rows are known */
};

static void sums_add(struct sums *sums, const struct building *building, size_t run, struct weight weight)
{
    enum side side = building->profile->runs.items[run].side;
    weight_add(&sums->weights[side], weight);
    if (weight.period && building->parts[run].extent > 0)
        sums->squares[side] += pow((double)weight.period, 2) / building->parts[run].extent;
}

static double sample_period_of(const struct building *building, const struct profile_run *run,
                               const struct run_part *part)
{
    if (run->is_folded_text)
        return run->count_per_sample * pow(10, building->profile->decimal_places);
    if (building->comparison->event->weighs_time)
        return CALL_TIME_RESOLUTION;
    if (building->comparison->event->is_wall)
        return WALL_TIME_RESOLUTION;
    if (building->comparison->event->unit_name)
        return building->comparison->event->typical_period;
    return part->total.samples ? (double)part->sampled_period / (double)part->total.samples : 0;
}

/*
 * Sets each run's extent (see comparison.h) and the figures of each side, and returns the sums over all runs.
 * Each run's total must be set first.
 */
static struct sums describe_sides(struct building *building)
{
    const struct profile *profile = building->profile;
    enum basis basis = building->options->basis;
    struct sums total = {0};
    for (size_t i = 0; i < profile->runs.count; i++) {
        const struct profile_run *run = &profile->runs.items[i];
        struct run_part *part = &building->parts[i];
        struct compared_side *side = &building->comparison->sides[run->side];
        if (basis == BASIS_SHARE)
            part->extent = (double)part->total.period;
        else
            part->extent = basis == BASIS_PER_SECOND ? (double)run->elapsed_time / SECOND : 1;
        sums_add(&total, building, i, part->total);
        side->runs++;
        side->extent += part->extent;
        side->mean_elapsed += (double)run->elapsed_time;
        side->is_folded_text = run->is_folded_text;
        side->is_time = !run->is_folded_text && !run->lacks_periods &&
                        building->comparison->event->unit == UNIT_NANOSECONDS;
        building->sample_periods[run->side] +=
            sample_period_of(building, run, part) * (double)part->total.period;
    }
    for (enum side i = 0; i < SIDE_COUNT; i++) {
        struct compared_side *side = &building->comparison->sides[i];
        double period = (double)total.weights[i].period;
        building->weight_per_unit[i] = side->is_folded_text ? pow(10, profile->decimal_places) : 1;
        building->sample_periods[i] =
            building->sample_periods[i] > 0 ? building->sample_periods[i] / period : 1;
        side->mean_cost = period / building->weight_per_unit[i] / (double)side->runs;
        side->mean_elapsed /= (double)side->runs;
    }
    return total;
}

static struct measurement measure(const struct building *building, const struct sums *sums, enum side i)
{
    const struct compared_side *side = &building->comparison->sides[i];
    struct weight weight = sums->weights[i];
    double sample_period = building->sample_periods[i];
    /*
     * When the kernel adjusts periods to hold a frequency, a row's samples may be heavier than the average.
     */
    if (sums->frame && weight.samples && !side->is_folded_text)
        sample_period = MAX(sample_period, (double)weight.period / (double)weight.samples);
    else if (weight.period && !weight.samples && side->is_time && !building->comparison->event->is_wall)
        sample_period = MAX(sample_period, KERNEL_TICK);
    double unit = building->options->basis == BASIS_SHARE ? 1 : building->weight_per_unit[i];
    double runs = (double)side->runs, mean_extent = side->extent / runs,
           mean = (double)weight.period / side->extent;
    return (struct measurement){.runs = runs,
                                .mean = mean / unit,
                                .squares = MAX(0, sums->squares[i] - mean * mean * side->extent) /
                                           mean_extent / (unit * unit),
                                .step = sample_period / mean_extent / unit};
}

static enum sampling_model model_of(const struct building *building, const struct sums *sums)
{
    if (building->options->basis == BASIS_SHARE)
        return SAMPLED_SHARE;
    if (sums->frame)
        return SAMPLED_COST;
    /* Only a counter that follows a command through its whole run misses nothing between its samples. */
    vector_each(run, &building->profile->runs)
        if (!run->ran_to_end || run->is_filtered)
            return SAMPLED_COST;
    return COUNTED_COST;
}

static struct change change_of(const struct building *building, const struct sums *sums, double significance)
{
    struct change change = {.frame = sums->frame};
    struct measurement measurements[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        measurements[side] = measure(building, sums, side);
        change.weights[side] = sums->weights[side];
        change.costs[side] = measurements[side].mean;
    }
    change.difference = difference_between(measurements, model_of(building, sums), building->variation);
    /* A difference below one standard error is never significant, which saves most rows the p-value. */
    change.significant = fabs(change.difference.value) > change.difference.standard_error &&
                         difference_p_value(&change.difference) < significance;
    return change;
}

/* A row's part of each side's total, added up. */
static double size_of(const struct comparison *comparison, const struct sums *sums)
{
    double size = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        size += (double)sums->weights[side].period / (double)comparison->total.weights[side].period;
    return size;
}

static int largest_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(fabs(b->difference.value), fabs(a->difference.value)) ?: frame_compare(a->frame, b->frame);
}

struct row_variation {
    double variation, size;
};

static int steadiest_first(const void *left, const void *right)
{
    const struct row_variation *a = left, *b = right;
    return COMPARE(a->variation, b->variation);
}

/*
 * Among many rows with few runs each, some agree closely by chance. Together the rows show how steady the
 * machine really was. This is their median variation, weighted by size.
 */
static double typical_variation(const struct building *building, const sums_list *all_sums, double all_sizes)
{
    AUTO_VECTOR VECTOR(struct row_variation) rows = {0};
    vector_each(sums, all_sums) {
        struct measurement sides[] = {measure(building, sums, SIDE_BEFORE),
                                      measure(building, sums, SIDE_AFTER)};
        vector_push(&rows,
                    (struct row_variation){.variation = observed_variation(sides, model_of(building, sums)),
                                           .size = size_of(building->comparison, sums)});
    }
    vector_sort(&rows, steadiest_first);
    double size = 0;
    vector_each(row, &rows)
        if ((size += row->size) >= all_sizes / 2)
            return row->variation;
    return 0;
}

static void find_noise_levels(const struct building *building, const struct sums *total, double all_sizes)
{
    struct comparison *comparison = building->comparison;
    const double *totals = comparison->total.costs;
    struct measurement sides[] = {measure(building, total, SIDE_BEFORE),
                                  measure(building, total, SIDE_AFTER)};
    enum sampling_model model = building->options->basis == BASIS_SHARE ? SAMPLED_SHARE : SAMPLED_COST;
    for (size_t i = 0; i < NOISE_LEVELS; i++) {
        double cost = MAX(totals[SIDE_BEFORE], totals[SIDE_AFTER]) * pow(M_SQRT1_2, (double)i);
        double size = cost / totals[SIDE_BEFORE] + cost / totals[SIDE_AFTER];
        comparison->noise[i] =
            (struct noise_level){.cost = cost,
                                 .margin = typical_margin(sides, model, building->variation, cost,
                                                          TABLE_SIGNIFICANCE * MIN(size / all_sizes, 1))};
    }
}

static void compare_rows(struct building *building, const struct sums *total, const struct row *rows,
                         size_t count)
{
    struct comparison *comparison = building->comparison;
    AUTO_VECTOR sums_list all_sums = {0};
    AUTO_MAP struct map by_key = {0};
    for (const struct row *row = rows; row < rows + count; row++) {
        struct weight weight = building->options->with_callees ? row->total : row->self;
        if (!weight.period)
            continue;
        uintptr_t key = building->options->by_file ? (uintptr_t)row->frame->dso : (uintptr_t)row->frame;
        struct map_entry *entry = map_put(&by_key, key, 0);
        if (!entry->value) {
            vector_push(&all_sums, (struct sums){.frame = row->frame});
            entry->value = all_sums.count;
        }
        assert(all_sums.items);
        sums_add(&all_sums.items[entry->value - 1], building, row->context->run, weight);
    }
    /*
     * Of many rows, some would pass any fixed level by chance. So the rows share TABLE_SIGNIFICANCE, each in
     * proportion to its size (a weighted Bonferroni correction). A long tail of rows with one sample each
     * then takes little power from the rows that matter.
     */
    double all_sizes = 0;
    vector_each(sums, &all_sums)
        all_sizes += size_of(comparison, sums);
    if (building->profile->runs.count > SIDE_COUNT)
        building->variation = typical_variation(building, &all_sums, all_sizes);
    vector_each(sums, &all_sums)
        vector_push(&comparison->changes,
                    change_of(building, sums, TABLE_SIGNIFICANCE * size_of(comparison, sums) / all_sizes));
    vector_sort(&comparison->changes, largest_first);
    find_noise_levels(building, total, all_sizes);
}

static struct comparison compare_event(const struct profile *profile,
                                       const struct comparison_options *options, const struct rows *all_rows,
                                       uint32_t event)
{
    struct comparison comparison = {.event = &profile->events.items[event]};
    AUTO_FREE struct run_part *parts = memory_new(profile->runs.count, sizeof *parts);
    struct building building = {
        .profile = profile, .options = options, .comparison = &comparison, .parts = parts};
    size_t count;
    const struct row *rows = rows_of_event(all_rows, event, &count);
    for (size_t i = 0; i < count; i++) {
        struct run_part *part = &parts[rows[i].context->run];
        weight_add(&part->total, rows[i].self);
        part->sampled_period += rows[i].self.samples ? rows[i].self.period : 0;
    }
    struct sums total = describe_sides(&building);
    memcpy(comparison.total.weights, total.weights, sizeof total.weights);
    if (!comparison_has_both_sides(&comparison))
        return comparison;
    comparison.total = change_of(&building, &total, TOTAL_SIGNIFICANCE);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct measurement measurement = measure(&building, &total, side);
        comparison.sides[side].deviation =
            measurement.runs > 1 ? sqrt(measurement.squares / (measurement.runs - 1)) : 0;
    }
    compare_rows(&building, &total, rows, count);
    return comparison;
}

comparison_list comparisons_build(const struct profile *profile, const struct comparison_options *options)
{
    enum sort_key key = options->by_file ? SORT_DSO : SORT_SYMBOL;
    CLEANUP(rows_free) struct rows rows;
    rows_build(&rows, profile, &(struct sort_order){.keys = {key}, .count = 1, .mask = 1U << key},
               options->with_callees);
    comparison_list comparisons = {0};
    for (uint32_t event = 0; event < profile->events.count; event++)
        vector_push(&comparisons, compare_event(profile, options, &rows, event));
    return comparisons;
}

void comparisons_free(comparison_list *comparisons)
{
    vector_each(comparison, comparisons)
        vector_free(&comparison->changes);
    vector_free(comparisons);
}
