#include "analysis/comparison/comparison_gate.h"

/*
 * To pass, the runs must rule out a growth of this many percentage points above the limit. With one run on
 * each side, the assumed variation alone gives a margin of about 9 points, and such a pair must be able to
 * pass.
 */
#define LARGEST_UNSEEN_EXCESS_PERCENT 15.0

/* Takes ownership of `reason`. The gate keeps the most severe verdict, with the first reason for it. */
static void judge(struct gate *gate, enum gate_verdict verdict, char *reason)
{
    if (verdict > gate->verdict || !gate->reason) {
        gate->verdict = verdict;
        SWAP(gate->reason, reason);
    }
    free(reason);
}

static void judge_event(struct gate *gate, const struct comparison *comparison)
{
    const char *name = comparison->event->name;
    const struct change *total = &comparison->total;
    if (!comparison_has_both_sides(comparison))
        return judge(gate, GATE_UNDECIDED, text_format("Only one side has samples of %s.", name));
    /* Only the upper bound matters, so the interval is one-sided: that doubles the significance level. */
    double growth = comparison_percent(comparison, total->difference.value),
           most = growth + comparison_percent(comparison,
                                              difference_margin(&total->difference, 2 * TOTAL_SIGNIFICANCE));
    if (total->significant && growth > gate->limit_percent)
        judge(gate, GATE_FAILED,
              text_format("The cost in %s grew by %.1f%%, and the limit is %g%%.", name, growth,
                          gate->limit_percent));
    else if (most > gate->limit_percent + LARGEST_UNSEEN_EXCESS_PERCENT)
        judge(gate, GATE_UNDECIDED,
              text_format("The cost in %s changed by %+.1f%%, but these recordings cannot rule out %+.1f%%. "
                          "Record longer runs, or more runs for each side.",
                          name, growth, most));
    else
        judge(gate, GATE_PASSED,
              text_format(
                  "The cost in %s changed by %+.1f%% (at most %+.1f%%), which is no significant growth above "
                  "the limit of %g%%.",
                  name, growth, most, gate->limit_percent));
}

static void judge_runs(struct gate *gate, const struct profile *profile, bool basis_was_chosen)
{
    if (!profile->health.complete)
        judge(gate, GATE_UNDECIDED, text_copy("An input is incomplete, so its cost is not known."));
    vector_each(run, &profile->runs)
        if (run->lacks_samples)
            judge(gate, GATE_UNDECIDED,
                  text_format("Samples of %s were lost or throttled, so its cost is not known.", run->name));
    /* A whole run and a partial one are compared per second, which would hide a command that hangs. */
    const struct profile_run *whole = comparison_find_run(profile, true),
                             *partial = comparison_find_run(profile, false);
    if (whole && partial && !basis_was_chosen)
        judge(gate, GATE_UNDECIDED,
              text_format(
                  "%s covers a command to its end, but %s does not. If they are comparable anyway, give "
                  "--total or --per-second.",
                  whole->name, partial->name));
    vector_each(event, &profile->events)
        if (event->is_wall && !event->is_hidden && partial)
            judge(gate, GATE_UNDECIDED,
                  text_format(
                      "%s does not cover a command to its end, so its wall time only says how long it was "
                      "recorded. To judge its CPU time, name the CPU event with --event.",
                      partial->name));
}

struct gate gate_decide(const struct profile *profile, const comparison_list *comparisons,
                        double limit_percent, bool basis_was_chosen)
{
    struct gate gate = {.limit_percent = limit_percent};
    judge_runs(&gate, profile, basis_was_chosen);
    /* If the runs are in doubt, so is any growth that they show. */
    if (gate.reason)
        return gate;
    vector_each(comparison, comparisons)
        if (comparison->event->total.period)
            judge_event(&gate, comparison);
    return gate;
}

void gate_free(struct gate *gate)
{
    free(gate->reason);
}
