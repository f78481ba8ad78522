#include "model/health/time_balance.h"

#include "base/clock.h"

#include <math.h>

/*
 * The scheduler divides CPU time between user space and the kernel by where its ticks land. This is the tick
 * at the lowest CONFIG_HZ, and also the unit of the times in /proc.
 */
#define LONGEST_TICK (10.0 * MILLISECOND)
/* Interrupts are on the events' clock but in no task's ticks. This is a guess at their share of the time. */
#define INTERRUPT_SHARE 0.02
/*
 * A row of unseen time appears from this share of the total and this many periods. Below that it would only
 * show that the last period of the main thread was not completed.
 */
#define SMALLEST_ROW_SHARE 0.01
#define FEWEST_PERIODS 3.0
/*
 * However many samples there are, this share of the total may be unexplained. The value was chosen by
 * judgement, not measured: the events' clock and the scheduler's do not quite agree, and no share can be off
 * by more than this.
 */
#define TOLERATED_SHARE 0.02
/* A thread loses part of a period on each CPU that it used. Few threads use more CPUs than this. */
enum { MOST_CPUS_PER_THREAD = 8 };
/*
 * A timer drifts against its thread's CPU time at each context switch. This is a guess at the drift, as a
 * share of a period.
 */
#define LAST_PERIOD_ERROR 0.25

const char *unseen_reason_name(enum unseen_reason reason)
{
    static const char *const names[UNSEEN_REASONS] = {
        [UNSEEN_FORBIDDEN] = "[no permission, not sampled]",
        [UNSEEN_DETACHED] = "[setuid or unreadable program, not sampled]",
        [UNSEEN_LOST] = "[lost samples]",
        [UNSEEN_NO_COUNTER] = "[no counter, not sampled]",
        [UNSEEN_TOO_SHORT] = "[too short to sample]",
        [UNSEEN_KERNEL] = "[kernel, not sampled]",
        [UNSEEN_USER] = "[user space, not sampled]",
        [UNSEEN_THROTTLED] = "[throttled, not sampled]",
        [UNSEEN_STOLEN] = "[stolen by the hypervisor]",
        [UNSEEN_UNEXPLAINED] = "[unexplained, not sampled]",
    };
    return names[reason];
}

bool event_samples_by_time(const struct perf_event_attr *attr)
{
    bool is_cycles = attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
    return attr->sample_period && (is_cycles || attr_is_clock(attr));
}

uint64_t event_time_per_sample(const struct perf_event_attr *attr)
{
    if (!attr->freq)
        return attr_is_clock(attr) ? attr->sample_period : 0;
    return event_samples_by_time(attr) ? SECOND / attr->sample_freq : 0;
}

struct event_sums event_sums_of(const struct balance_facts *facts, const struct event *event)
{
    struct event_sums sums = {0};
    for (const struct event *copy = event; copy; copy = copy->next_copy) {
        struct event_account counted = account_of_event(facts->account, copy->index);
        struct event_samples sampled = sample_tally_of_event(facts->samples, copy->index);
        struct event_tally records = record_tally_of_event(facts->records, copy->index);
        sums.count += (double)counted.count;
        sums.running += (double)counted.running;
        /*
         * On a task, the event's copies for the different PMUs are all enabled whenever it runs. System-wide,
         * each copy is enabled only on its own CPUs.
         */
        if (facts->account->totals.is_system_wide)
            sums.enabled += (double)counted.enabled;
        else
            sums.enabled = MAX(sums.enabled, (double)counted.enabled);
        sums.samples += (double)sampled.samples;
        sums.period += (double)sampled.period;
        sums.idle_period += (double)sampled.idle_period;
        sums.largest_period = MAX(sums.largest_period, (double)sampled.largest_period);
        sums.last_periods += (double)records.last_periods;
        sums.throttled |= records.throttles != 0;
    }
    return sums;
}

/* How far the scheduler's estimate of the time in the kernel or in user space may fall short. */
static double tick_error(const struct account_totals *totals, double time)
{
    /* A task that no tick hits is accounted to user space as a whole. */
    return 3 * sqrt(time * LONGEST_TICK) + (double)(totals->threads + 2) * LONGEST_TICK +
           INTERRUPT_SHARE * (double)totals->cpu_time;
}

/* Gives a reason as much of the time that is still unexplained as it can account for. */
static void explain(struct time_balance *balance, enum unseen_reason reason, double at_most)
{
    double taken = MIN(balance->unseen[UNSEEN_UNEXPLAINED], MAX(at_most, 0));
    balance->unseen[reason] += taken;
    balance->unseen[UNSEEN_UNEXPLAINED] -= taken;
}

static double lost_samples_of(const struct balance_facts *facts, const struct event_sums *sums)
{
    uint64_t lost = subtract_saturating(record_tally_lost(facts->records, facts->samples, facts->events),
                                        facts->account->totals.lost_side_band);
    /* Events share a ring, and the kernel does not say whose records it dropped. */
    double share = facts->samples->samples ? sums->samples / (double)facts->samples->samples : 1;
    return (double)(lost + facts->overwritten) * share;
}

static void explain_excluded_modes(struct time_balance *balance, const struct account_totals *totals,
                                   const struct perf_event_attr *attr)
{
    double kernel = (double)totals->kernel_time;
    double user = (double)subtract_saturating(totals->cpu_time, totals->kernel_time);
    /* A clock's missing samples measure the excluded time better than ticks do, so ticks only bound it. */
    if (attr_is_clock(attr) || !attr->exclude_kernel)
        kernel += tick_error(totals, kernel) + (double)totals->unsplit_time;
    if (attr_is_clock(attr))
        user += tick_error(totals, user);
    explain(balance, UNSEEN_KERNEL,
            attr->exclude_kernel ? kernel : MIN(kernel, (double)totals->eventless_time));
    if (attr->exclude_user)
        explain(balance, UNSEEN_USER, user);
}

/* How many unfinished periods there can be beyond those that the threads' exit records measured. */
static double unmeasured_last_periods(const struct balance_facts *facts, const struct perf_event_attr *attr)
{
    const struct account_totals *totals = &facts->account->totals;
    double threads = (double)MAX(totals->threads, facts->records->task_times.count);
    /* Only a clock's period is a length of time that a thread's CPU time can be divided by. */
    double measured = attr_is_clock(attr) ? MIN((double)facts->records->exits_with_time, threads) : 0;
    double cpus = (double)MIN(MAX(totals->cpus, 1), MOST_CPUS_PER_THREAD);
    /*
     * A thread's total shows one unfinished period. It leaves half of one, on average, on each further CPU.
     */
    return (threads - measured) * cpus + measured * (LAST_PERIOD_ERROR + (cpus - 1) / 2);
}

/* The CPU time that the event could sample: in tasks with events, and in the modes that it includes. */
static double time_in_reach(const struct account_totals *totals, const struct perf_event_attr *attr)
{
    double total = (double)totals->cpu_time, kernel = (double)totals->kernel_time;
    double followed = total - (double)totals->forbidden_time - (double)totals->detached_time;
    if (attr->exclude_kernel)
        return MAX(followed - kernel, 0);
    if (attr->exclude_user)
        return MAX(kernel - (double)totals->eventless_time, 0);
    return MAX(followed - (double)totals->eventless_time, 0);
}

bool time_balance_find(const struct balance_facts *facts, const struct event *event,
                       struct time_balance *balance)
{
    const struct account_totals *totals = &facts->account->totals;
    const struct perf_event_attr *attr = &event->attr;
    if (!account_has_totals(facts->account) || event->profile_index != event->index ||
        !event_samples_by_time(attr))
        return false;
    struct event_sums sums = event_sums_of(facts, event);
    double in_reach = time_in_reach(totals, attr);
    double counted = sums.enabled > sums.running ? in_reach * sums.running / sums.enabled : in_reach;
    *balance = (struct time_balance){.total = (double)totals->cpu_time,
                                     .total_error = (double)totals->cpu_time_error,
                                     .periods_per_ns = 1,
                                     .samples = (uint64_t)sums.samples};
    if (attr_is_clock(attr)) {
        /* An idle CPU may or may not be sampled, so the total leaves idle time out. */
        balance->sampled = sums.period - (totals->is_system_wide ? sums.idle_period : 0);
    } else if (sums.count > 0 && counted > 0) {
        balance->periods_per_ns = sums.count / counted;
        balance->sampled = sums.period / balance->periods_per_ns;
    }
    balance->time_per_sample = (double)(event->timer_period ?: event_time_per_sample(attr));
    if (!balance->time_per_sample)
        balance->time_per_sample = MAX((double)attr->sample_period / balance->periods_per_ns, 1);
    double idle_time = attr_is_clock(attr) ? sums.idle_period : 0;
    balance->expected_samples = (uint64_t)((in_reach + idle_time) / balance->time_per_sample);

    /* The reasons whose amounts are measured go first, and those that only have a bound follow. */
    balance->unseen[UNSEEN_UNEXPLAINED] = MAX(balance->total - balance->sampled, 0);
    explain(balance, UNSEEN_FORBIDDEN, (double)totals->forbidden_time);
    explain(balance, UNSEEN_DETACHED, (double)totals->detached_time);
    explain(balance, UNSEEN_LOST, lost_samples_of(facts, &sums) * balance->time_per_sample);
    explain(balance, UNSEEN_NO_COUNTER, in_reach - counted);
    explain(balance, UNSEEN_TOO_SHORT, sums.last_periods);
    explain_excluded_modes(balance, totals, attr);
    if (sums.throttled || (attr_is_clock(attr) && balance->time_per_sample < SHORTEST_TIMER_PERIOD))
        explain(balance, UNSEEN_THROTTLED, INFINITY);
    explain(balance, UNSEEN_STOLEN, (double)totals->stolen_time);
    explain(balance, UNSEEN_TOO_SHORT, unmeasured_last_periods(facts, attr) * balance->time_per_sample);
    return true;
}

double time_balance_tolerance(const struct time_balance *balance)
{
    double periods = FEWEST_PERIODS + sqrt(balance->total / balance->time_per_sample);
    return MAX(periods * balance->time_per_sample, TOLERATED_SHARE * balance->total) + balance->total_error;
}

double time_balance_shown(const struct time_balance *balance, enum unseen_reason reason)
{
    double least = MAX(SMALLEST_ROW_SHARE * balance->total, FEWEST_PERIODS * balance->time_per_sample);
    /* These two would take up any error of the total. */
    if (reason == UNSEEN_UNEXPLAINED || reason == UNSEEN_STOLEN)
        least += balance->total_error;
    return balance->unseen[reason] >= least ? balance->unseen[reason] : 0;
}

struct time_balance time_balance_since(const struct time_balance *now, const struct time_balance *earlier)
{
    struct time_balance growth = *now;
    growth.total = MAX(now->total - earlier->total, 0);
    growth.sampled = MAX(now->sampled - earlier->sampled, 0);
    growth.samples = subtract_saturating(now->samples, earlier->samples);
    growth.expected_samples = subtract_saturating(now->expected_samples, earlier->expected_samples);
    memset(growth.unseen, 0, sizeof growth.unseen);
    growth.unseen[UNSEEN_UNEXPLAINED] = MAX(growth.total - growth.sampled, 0);
    for (enum unseen_reason reason = 0; reason < UNSEEN_UNEXPLAINED; reason++)
        explain(&growth, reason, now->unseen[reason] - earlier->unseen[reason]);
    return growth;
}

uint64_t time_of_unreported_threads(const struct account_totals *totals, uint64_t known)
{
    uint64_t without_events = totals->forbidden_time + totals->detached_time + totals->eventless_time;
    return subtract_saturating(subtract_saturating(totals->cpu_time, without_events), known);
}
