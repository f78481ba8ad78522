#include "analysis/comparison/path_verdicts.h"

#include <math.h>

/* Costs that were computed in different ways differ by less than this fraction. */
#define ROUNDING 1e-9

static struct change judge_functions(const struct profile *profile, const struct comparison_options *options,
                                     uint32_t event, struct judged_functions *functions)
{
    CLEANUP(comparisons_free) comparison_list comparisons = comparisons_build(profile, options);
    const struct comparison *comparison = &comparisons.items[event];
    functions->changes = memory_new(profile->frames.count, sizeof *functions->changes);
    vector_each(change, &comparison->changes)
        functions->changes[change->frame - profile->frames.items] = *change;
    memcpy(functions->noise, comparison->noise, sizeof functions->noise);
    return comparison->total;
}

struct path_verdicts path_verdicts_build(const struct profile *profile, struct comparison_options options,
                                         uint32_t event)
{
    struct path_verdicts verdicts = {.frames = profile->frames.count};
    options.with_callees = false;
    verdicts.total = judge_functions(profile, &options, event, &verdicts.self);
    options.with_callees = true;
    judge_functions(profile, &options, event, &verdicts.with_callees);
    return verdicts;
}

void path_verdicts_free(struct path_verdicts *verdicts)
{
    free(verdicts->self.changes);
    free(verdicts->with_callees.changes);
}

static bool has_costs(const struct change *change, const double costs[SIDE_COUNT])
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (fabs(change->costs[side] - costs[side]) > ROUNDING * change->costs[side])
            return false;
    return true;
}

/* Whether a typical row with these costs would be significant. */
static bool exceeds_noise(const struct noise_level *levels, const double costs[SIDE_COUNT])
{
    double mean = (costs[SIDE_BEFORE] + costs[SIDE_AFTER]) / 2;
    const struct noise_level *low = levels;
    while (low < levels + NOISE_LEVELS - 1 && low->cost > mean)
        low++;
    double margin = low->margin;
    if (low > levels && low->cost <= mean)
        margin += (low[-1].margin - low->margin) * (mean - low->cost) / (low[-1].cost - low->cost);
    return fabs(costs[SIDE_AFTER] - costs[SIDE_BEFORE]) > margin;
}

bool path_verdicts_is_significant(const struct path_verdicts *verdicts, size_t frame,
                                  const double costs[SIDE_COUNT])
{
    if (has_costs(&verdicts->total, costs))
        return verdicts->total.significant;
    const struct noise_level *noise = verdicts->with_callees.noise;
    if (frame >= verdicts->frames)
        return exceeds_noise(noise, costs);
    const struct change *self = &verdicts->self.changes[frame],
                        *whole = &verdicts->with_callees.changes[frame];
    if (has_costs(self, costs))
        return self->significant;
    if (has_costs(whole, costs))
        return whole->significant;
    /* If a large change of the whole function did not count, the runs have shown that it varies. */
    return exceeds_noise(noise, costs) && (whole->significant || !exceeds_noise(noise, whole->costs));
}
