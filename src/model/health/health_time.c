/* The part of health that checks the samples against the kernel's totals, and says where they differ. */
#include "model/health/health.h"

#include "base/clock.h"
#include "base/concession.h"
#include "base/text.h"
#include "format/waits/wait_records.h"

/*
 * Unsampled kernel time leaves the shares of user functions right, so from KERNEL_REMARK_PERCENT on it gets
 * only a remark. The result stops being good only if the kernel has most of the time.
 */
#define KERNEL_REMARK_PERCENT 10.0
#define KERNEL_NOTE_PERCENT 50.0
/* Below this share of the elapsed time on a CPU, waiting dominates. */
#define BUSY_PERCENT 50.0
/* In a shorter run, the start of a process is too large a part to say where its time goes. */
#define SHORTEST_JUDGED_TIME (100 * MILLISECOND)
/* A counting event's samples stand for at least this share of its count, as only last periods are missing. */
#define COUNTED_PERCENT 95.0
/* Without totals, an event is called sparse below this share of the samples that one busy CPU would give. */
#define SPARSE_PERCENT 20.0
/* Among at least FEWEST_JUDGED samples that should weigh about the same, none has this share. */
#define DOMINANT_PERCENT 20.0
enum { FEWEST_JUDGED = 50, MOST_PROGRAMS_NAMED = 3 };

/* Appends "12 ms (4% of the CPU time)". */
static void output_part(struct output *out, double time, double cpu_time)
{
    output_format(out, "%s (%.0f%% of the CPU time)", DURATION((uint64_t)time), percent_of(time, cpu_time));
}

static void note_kernel_time(struct health *health, const struct account_totals *totals,
                             const struct event *event, double time)
{
    double share = percent_of(time, (double)totals->cpu_time);
    bool was_asked_for = event->attr.exclude_kernel && !totals->kernel_refused;
    if (share < KERNEL_REMARK_PERCENT || was_asked_for)
        return;
    AUTO_OUTPUT struct output text = {0};
    output_part(&text, time, (double)totals->cpu_time);
    if (event->attr.exclude_kernel)
        output_format(
            &text,
            " in the kernel could not be sampled: kernel.perf_event_paranoid was %d. Run as root, or "
            "set it to 1.",
            (int)totals->paranoid_plus_one - 1);
    else
        output_text(&text,
                    " in the kernel could not be sampled, because a task's events are off while it exits "
                    "or is switched. Record the whole system with -a to see that time.");
    bool spoils = share >= KERNEL_NOTE_PERCENT && totals->cpu_time >= SHORTEST_JUDGED_TIME;
    (spoils ? health_add_note : health_add_remark)(health, "%s", output_string(&text));
}

/* A clock's missing samples show the time in an excluded mode. For cycles, only the ticks do. */
static void note_unsplit_time(struct health *health, const struct account_totals *totals,
                              const struct event *event, const struct time_balance *balance)
{
    bool excludes_a_mode = event->attr.exclude_kernel || event->attr.exclude_user;
    if (attr_is_clock(&event->attr) || !excludes_a_mode || totals->unsplit_time < SHORTEST_JUDGED_TIME)
        return;
    AUTO_OUTPUT struct output part = {0};
    output_part(&part, (double)totals->unsplit_time, balance->total);
    health_add_note(
        health,
        "%s is shown as user time, but some of it may have been in the kernel: its processes were "
        "gone before the split could be read. Record with -e cpu-clock, which measures the split.",
        output_string(&part));
}

static void note_unseen(struct health *health, const struct event *event, const struct time_balance *balance)
{
    double too_short = balance->unseen[UNSEEN_TOO_SHORT], unexplained = balance->unseen[UNSEEN_UNEXPLAINED];
    double tolerance = time_balance_tolerance(balance);
    bool is_too_much = too_short + unexplained > tolerance;
    AUTO_OUTPUT struct output part = {0};
    if (!balance->samples && !balance->total) {
        health_add_note(health,
                        "%s has no samples, because nothing that it measures ran while sampling was "
                        "enabled. With -D or --control, enable it before the work ends.",
                        event->profile_name);
    } else if (!balance->samples && !is_too_much && balance->total <= tolerance) {
        health_add_note(health, "%s has no samples, as %s of CPU time is too little for this sampling rate.",
                        event->profile_name, DURATION((uint64_t)balance->total));
    } else if (is_too_much && unexplained <= MIN(too_short, tolerance)) {
        output_part(&part, too_short, balance->total);
        health_add_note(health,
                        "%s was used by tasks that were too short to sample: each thread ends with part of a "
                        "period that gives no sample. Raise the sampling rate with -F to get their stacks.",
                        output_string(&part));
    } else if (is_too_much && (health->lost || balance->unseen[UNSEEN_LOST] > 0)) {
        output_part(&part, unexplained, balance->total);
        health_add_note(
            health,
            "%s lacks samples for %s beyond the losses that were counted. More were probably lost, "
            "as the kernel reports a loss only once the ring has room again. Use a larger -m or a lower -F.",
            event->profile_name, output_string(&part));
    } else if (is_too_much) {
        output_part(&part, unexplained, balance->total);
        health_add_note(health,
                        "%s is under-sampled: %s of CPU time should have given %s samples, but there are %s. "
                        "Nothing that the kernel reported explains %s. Try another event with -e.",
                        event->profile_name, DURATION((uint64_t)balance->total),
                        GROUPED(balance->expected_samples), GROUPED(balance->samples), output_string(&part));
    }
}

static void note_missing_counter(struct health *health, const struct event *event, double counted_percent)
{
    if (counted_percent < 100 - NOTABLE_PERCENT)
        health_add_note(
            health,
            "%s was multiplexed, or ran on CPUs that its PMU does not cover: it had a counter for "
            "%.0f%% of the time. Record fewer events at once; on a hybrid CPU, name the event without a PMU.",
            event->profile_name, counted_percent);
}

static void note_aliasing(struct health *health, const struct account_totals *totals,
                          const struct event *event, const struct time_balance *balance)
{
    double misplaced = balance->sampled * (double)totals->aliased_per_million / 1e6;
    if (event->index != 0 || misplaced <= time_balance_tolerance(balance))
        return;
    /* No simple fraction is close to this ratio, so the same loop is not in step with the new period. */
    const double golden_ratio = 1.618;
    health_add_note(
        health,
        "The samples fell into step with a loop that starts a task in each turn: at least %.0f%% of "
        "them are at one point of that loop and belong elsewhere in it. Record again with -F %.0f.",
        percent_of(misplaced, balance->sampled), golden_ratio * SECOND / balance->time_per_sample);
}

static void check_balance(struct health *health, const struct health_facts *facts, const struct event *event,
                          const struct time_balance *balance, bool is_first)
{
    const struct account_totals *totals = &facts->account->totals;
    health->expected_samples += balance->expected_samples;
    for (enum unseen_reason reason = 0; is_first && reason < UNSEEN_REASONS; reason++)
        health->unseen[reason] = (uint64_t)time_balance_shown(balance, reason);
    note_kernel_time(health, totals, event, time_balance_shown(balance, UNSEEN_KERNEL));
    note_unsplit_time(health, totals, event, balance);
    note_missing_counter(health, event, 100 - percent_of(balance->unseen[UNSEEN_NO_COUNTER], balance->total));
    note_unseen(health, event, balance);
    note_aliasing(health, totals, event, balance);
    if (!totals->is_system_wide && balance->sampled > balance->total + time_balance_tolerance(balance))
        health_add_note(
            health,
            "The samples of %s stand for %s, but the kernel accounted only %s of CPU time, so some "
            "of them are damaged or repeated. Record again.",
            event->profile_name, DURATION((uint64_t)balance->sampled), DURATION(totals->cpu_time));
    if (attr_is_clock(&event->attr) && !event->attr.freq && event->attr.sample_period % MICROSECOND == 0 &&
        event->attr.sample_period >= SHORTEST_TIMER_PERIOD)
        health_add_remark(
            health,
            "%s fired exactly every %s, so work that repeats at that period is always sampled at "
            "the same point. -F chooses a period that avoids this.",
            event->profile_name, DURATION(event->attr.sample_period));
}

/*
 * Checks an event that does not sample by time against its own count. Returns false if the two cannot be
 * compared.
 */
static bool check_count(struct health *health, const struct health_facts *facts, const struct event *event)
{
    struct balance_facts for_balance = balance_facts_of(facts);
    struct event_sums sums = event_sums_of(&for_balance, event);
    health->expected_samples += health->expected_samples ? (uint64_t)sums.samples : 0;
    /* This event only leads the group of mem-loads, and on a hybrid CPU only the big cores need it. */
    bool is_auxiliary = strstr(event->name, "/mem-loads-aux/");
    if (sums.enabled > 0 && !is_auxiliary)
        note_missing_counter(health, event, percent_of(sums.running, sums.enabled));
    /* A software event such as page-faults happens in user space even where the kernel handles it. */
    if (event->attr.exclude_kernel && event->attr.type != PERF_TYPE_SOFTWARE &&
        event->attr.type != PERF_TYPE_BREAKPOINT)
        note_kernel_time(health, &facts->account->totals, event, (double)facts->account->totals.kernel_time);
    /* Other PMUs, such as IBS, count something else than the periods of their samples. */
    if (event->attr.type >= PERF_TYPE_MAX || event->attr.type == PERF_TYPE_RAW)
        return false;
    double last_period = MAX(sums.largest_period, event->attr.freq ? 1 : (double)event->attr.sample_period);
    double in_last_periods = last_period * (double)MAX(facts->account->totals.cpus, 1);
    if (percent_of(sums.period, sums.count) < COUNTED_PERCENT && sums.count - sums.period > in_last_periods &&
        !facts->account->totals.cpu_time_error)
        health_add_note(
            health,
            "The kernel counted %s %s, but the samples stand for only %s. The rest fell into lost "
            "samples, or into each thread's last period. Use a shorter period with -c.",
            GROUPED((uint64_t)sums.count), event->profile_name, GROUPED((uint64_t)sums.period));
    return true;
}

static void note_sparse(struct health *health, const struct health_facts *facts, const struct event *event)
{
    uint64_t period = event_time_per_sample(&event->attr);
    uint64_t if_busy = period ? facts->duration / period : 0;
    struct balance_facts for_balance = balance_facts_of(facts);
    double samples = event_sums_of(&for_balance, event).samples;
    if (!facts->wall_time && if_busy >= 4 * FEWEST_JUDGED &&
        percent_of(samples, (double)if_busy) < SPARSE_PERCENT &&
        health->samples / facts->events->list.count < if_busy / 4)
        health_add_note(health,
                        "%s has %s samples in %s, where one busy CPU gives %s: idle or under-sampled. "
                        "This file holds no CPU times to tell which; perfglass record stores them, and with "
                        "--wall also shows where threads wait.",
                        event->profile_name, GROUPED((uint64_t)samples), DURATION(facts->duration),
                        GROUPED(if_busy));
}

static void note_periods(struct health *health, const struct health_facts *facts, const struct event *event)
{
    uint64_t period = event_time_per_sample(&event->attr);
    if (attr_is_clock(&event->attr) && period && period < SHORTEST_TIMER_PERIOD)
        health_add_note(health,
                        "%s cannot fire more often than every 10 us, so each sample stands for more than its "
                        "period of %s. Use -c 10000 or more.",
                        event->name, DURATION(period));
    struct event_samples sampled = sample_tally_of_event(facts->samples, event->index);
    double share = percent_of((double)sampled.largest_period, (double)sampled.period);
    if (period && sampled.samples >= FEWEST_JUDGED && share >= DOMINANT_PERCENT)
        health_add_note(health,
                        "One of the %s samples of %s has %.0f%% of the weight (a period of %s), so it may be "
                        "damaged. Compare the shares with the sample counts of report -n.",
                        GROUPED(sampled.samples), event->name, share, GROUPED(sampled.largest_period));
}

void health_note_concessions(struct health *health, uint64_t given_up)
{
    /* Without these, samples are missing or in the wrong place. Unsampled kernel time has its own text. */
    const unsigned spoiling = GAVE_UP_INHERIT | GAVE_UP_PRECISION;
    for (unsigned concession = 1; concession <= LAST_CONCESSION; concession <<= 1) {
        const char *sentence = given_up & concession ? concession_sentence(concession) : NULL;
        if (sentence && concession != GAVE_UP_KERNEL_SAMPLES)
            (concession & spoiling ? health_add_note : health_add_remark)(health, "%s", sentence);
    }
}

/* Appends "2 processes (a, b)" for the programs of one cause, and returns how many processes they are. */
static uint64_t output_programs(struct output *out, const struct account *account, enum unsampled_cause cause)
{
    AUTO_OUTPUT struct output names = {0};
    uint64_t processes = 0, programs = 0;
    vector_each(program, &account->unsampled) {
        if (program->cause != cause)
            continue;
        processes += program->processes;
        if (programs < MOST_PROGRAMS_NAMED)
            output_format(&names, "%s%s, pid %d", programs ? "; " : "", program->name, program->pid);
        programs++;
    }
    output_format(out, "%s process%s (%s%s)", GROUPED(processes), processes == 1 ? "" : "es",
                  output_string(&names),
                  processes > MIN(programs, MOST_PROGRAMS_NAMED) ? "; and others" : "");
    return processes;
}

static void note_unsampled_tasks(struct health *health, const struct account *account)
{
    const struct account_totals *totals = &account->totals;
    AUTO_OUTPUT struct output forbidden = {0}, detached = {0};
    if (output_programs(&forbidden, account, UNSAMPLED_FORBIDDEN))
        (totals->forbidden_time ? health_add_note : health_add_remark)(
            health, "There was no permission to measure %s, which used %s of CPU time. Run this with sudo.",
            output_string(&forbidden), DURATION(totals->forbidden_time));
    if (output_programs(&detached, account, UNSAMPLED_DETACHED))
        health_add_note(
            health,
            "%s executed a setuid or unreadable file, and the kernel does not let events follow such "
            "a process or its children. They used at least %s of CPU time. To see into them, "
            "measure the whole system as root, with -a.",
            output_string(&detached), DURATION(totals->detached_time));
    if (totals->survivors)
        (totals->runnable_survivors ? health_add_note : health_add_remark)(
            health,
            "%s child process%s still running when the command ended, and %s measured only until then. Make "
            "the "
            "command wait for its children to include the rest.",
            GROUPED(totals->survivors), totals->survivors == 1 ? " was" : "es were",
            totals->survivors == 1 ? "was" : "were");
}

static bool records_waits(const struct events *events)
{
    vector_each(event, &events->list)
        if (event_is_wait(*event))
            return true;
    return false;
}

static void note_waiting(struct health *health, const struct health_facts *facts)
{
    const struct account_totals *totals = &facts->account->totals;
    double busy = percent_of((double)totals->cpu_time, (double)health->elapsed_time);
    double ready =
        percent_of((double)(totals->cpu_time + totals->runnable_time), (double)health->elapsed_time);
    if (totals->is_system_wide || health->elapsed_time < SHORTEST_JUDGED_TIME || busy >= BUSY_PERCENT)
        return;
    /* On a busy machine the profile still shows what the program needs, so the summary says enough. */
    health->waiting = ready >= BUSY_PERCENT ? MOSTLY_RUNNABLE : MOSTLY_WAITING;
    if (health->waiting == MOSTLY_WAITING && !facts->wall_time && !records_waits(facts->events))
        health_add_remark(health,
                          "Waiting dominates: the CPU time is only %.0f%% of the elapsed time. The rest was "
                          "spent waiting for I/O, locks, timers or a free CPU, and is not in this profile. "
                          "To see where, record with --wall.",
                          busy);
}

/* If so, missing CPU samples cannot change the answer, and running time has a row for what they miss. */
static bool is_mostly_waiting_shown(const struct health_facts *facts)
{
    const struct account_totals *totals = &facts->account->totals;
    uint64_t whole = facts->wall_time ?: records_waits(facts->events) ? totals->elapsed_time : 0;
    return whole && percent_of((double)totals->cpu_time, (double)whole) < BUSY_PERCENT;
}

static void turn_notes_into_remarks(struct health *health, size_t first)
{
    for (size_t i = first; i < health->notes.count; i++) {
        health_add_remark(health, "%s This has little effect on the shares of wall time.",
                          health->notes.items[i]);
        free(health->notes.items[i]);
    }
    health->notes.count = first;
}

void health_check_time(struct health *health, const struct health_facts *facts)
{
    const struct account *account = facts->account;
    struct balance_facts for_balance = balance_facts_of(facts);
    bool has_totals = account_has_totals(account), has_balance = false, has_count = false;
    health->elapsed_time = account->totals.elapsed_time ?: facts->duration;
    health->cpu_time = has_totals ? account->totals.cpu_time : 0;
    health->ran_to_end = account->totals.ran_to_end;
    AUTO_VECTOR VECTOR(const struct event *) counting = {0};
    size_t earlier_notes = health->notes.count;
    vector_each(each, &facts->events->list) {
        const struct event *event = *each;
        struct time_balance balance;
        note_periods(health, facts, event);
        health_note_concessions(health, account_of_event(account, event->index).given_up);
        if (event->profile_index != event->index || !event->attr.sample_period || attr_is_dummy(&event->attr))
            continue;
        if (!has_totals) {
            note_sparse(health, facts, event);
        } else if (facts->periods_unread) {
            break;
        } else if (time_balance_find(&for_balance, event, &balance)) {
            check_balance(health, facts, event, &balance, !has_balance);
            has_balance = true;
        } else {
            vector_push(&counting, event);
        }
    }
    vector_each(event, &counting)
        has_count |= check_count(health, facts, *event);
    if (has_totals && is_mostly_waiting_shown(facts))
        turn_notes_into_remarks(health, earlier_notes);
    health->lacks_totals = !has_balance && !has_count;
    note_unsampled_tasks(health, account);
    if (has_totals)
        note_waiting(health, facts);
}
