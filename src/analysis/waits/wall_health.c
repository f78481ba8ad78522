/* Says how much of a wall-clock profile is estimated or missing, and why. */
#include "analysis/waits/wall_ledger.h"
#include "model/health/health_waits.h"

/* These values were chosen by judgement, not measured. */
/* Waits without a stack, or with a truncated one, are reported if they make up this share of the time. */
#define MISSING_PERCENT 5.0
/* If the machine was loaded, a warning is given when at least this share of the time is estimated. */
#define ESTIMATED_PERCENT 10.0
/*
 * The machine was loaded if polls were late by this share of their intervals, or if this share of the pooled
 * time was spent waiting for a CPU.
 */
#define LATE_POLL_PERCENT 25.0
#define DELAYED_PERCENT 33.0

/* The totals of a damaged file can exceed any integer. */
static uint64_t as_duration(double time)
{
    return (uint64_t)MIN(time, 0x1p63);
}

static struct polling_totals polling_of(const struct wall *wall)
{
    struct polling_totals sum = {0};
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        if (!wall->readers[i])
            continue;
        sum.planned_time += wall->readers[i]->polling.planned_time;
        sum.late_time += wall->readers[i]->polling.late_time;
        sum.limits |= wall->readers[i]->polling.limits;
    }
    return sum;
}

static void note_estimates(const struct wall *wall, double active, struct health *health)
{
    const struct wall_totals *totals = &wall->totals;
    struct polling_totals polling = polling_of(wall);
    health_note_wait_limits(health, polling.limits);
    double share = percent_of(totals->pooled, active);
    bool was_loaded =
        percent_of((double)polling.late_time, (double)polling.planned_time) >= LATE_POLL_PERCENT ||
        percent_of(totals->delay_in_pool, totals->pooled) >= DELAYED_PERCENT;
    if (share >= ESTIMATED_PERCENT && was_loaded)
        health_add_note(
            health,
            "The machine was loaded, so the estimated shares are less accurate than usual. They cover "
            "%s of short waits (%.0f%% of the active threads' time). Record again on a quieter machine.",
            DURATION(as_duration(totals->pooled)), share);
    else if (share >= NOTABLE_PERCENT)
        health_add_remark(health,
                          "%s of short waits (%.0f%% of the active threads' time) is estimated: the total is "
                          "exact, but is shared out among the short waits that were caught.",
                          DURATION(as_duration(totals->pooled)), share);
}

static void note_missing_stacks(const struct wall *wall, double active, struct health *health)
{
    const struct wall_totals *totals = &wall->totals;
    double share = percent_of(totals->not_caught, active);
    if (!wall->has_wait_stacks)
        health_add_remark(health,
                          "The recording has the lengths of the waits, but not their stacks. Record with "
                          "perfglass record --wall, or add -g to perf's sched:sched_switch.");
    else if (share >= MISSING_PERCENT)
        health_add_note(health,
                        "No stack was caught for %s of waiting (%.0f%% of the active threads' time). %s",
                        DURATION(as_duration(totals->not_caught)), share,
                        wall->decoder.has_role[ROLE_WAIT]
                            ? "These waits fell between two polls. A longer run catches more of them."
                            : "These waits began before the recording, or their samples are missing.");
    share = percent_of(totals->cut, active);
    if (share >= MISSING_PERCENT)
        health_add_note(health,
                        "%s of waiting (%.0f%% of the active threads' time) has truncated stacks, which "
                        "begin with [cut].",
                        DURATION(as_duration(totals->cut)), share);
}

static void note_missing_switches(const struct wall *wall, double active, struct health *health)
{
    const struct wall_totals *totals = &wall->totals;
    bool only_traces = !wall->decoder.has_switch_records;
    double uncertain = totals->states[STATE_UNKNOWN] + totals->at_most;
    if (percent_of(uncertain, active) < NOTABLE_PERCENT)
        return;
    if (only_traces)
        health_add_note(
            health,
            "For %s, the recording does not say when a thread got a CPU back. So those waits are marked "
            "as estimated, and include the running time that followed them. Record with --switch-events, or "
            "with perfglass record --wall.",
            DURATION(as_duration(uncertain)));
    else
        health_add_note(health,
                        "The state of some threads is unknown for %s in all, because switch records were "
                        "lost. Use a larger -m.",
                        DURATION(as_duration(uncertain)));
}

void wall_check(const struct wall *wall, struct health *health)
{
    const struct wall_totals *totals = &wall->totals;
    double active = wall_active_time(wall);
    /* If every thread is idle, report the missing stacks of the idle threads, which are otherwise ignored. */
    if (active < 1 && percent_of(totals->idle_not_caught, totals->idle) >= MISSING_PERCENT)
        health_add_remark(health, "No stack was caught for %s of waiting.",
                          DURATION(as_duration(totals->idle_not_caught)));
    note_estimates(wall, active, health);
    note_missing_stacks(wall, active, health);
    note_missing_switches(wall, active, health);
    bool has_run_delays =
        wall->decoder.has_role[ROLE_FACT] && !(polling_of(wall).limits & LIMIT_NO_RUN_DELAY);
    if (!wall->has_schedule)
        health_add_remark(health,
                          "perf's --off-cpu leaves out the time in which a thread was preempted, and waits "
                          "that cross the start or the end of the recording.");
    else if (!totals->has_wake_ups && !has_run_delays && totals->states[STATE_BLOCKED] > 0)
        health_add_remark(
            health, "The recording has no wake-ups, so blocked time includes the wait for a CPU after each.");
    if (totals->has_times_missing && wall->setup.options->filter && wall->setup.options->filter->times.count)
        health_add_note(health, "perf's --off-cpu does not store when its waits happened, so --time takes an "
                                "equal part of each.");
}

double wall_active_time(const struct wall *wall)
{
    double time = 0;
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        time += wall->totals.states[state];
    return MAX(time - wall->totals.idle, 0);
}
