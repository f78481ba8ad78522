#include "live/account/time_meter.h"

#include "base/clock.h"
#include "kernel/proc.h"
#include "kernel/tasks/cpu_time.h"

#include <math.h>

/*
 * A process without events loses at most this much CPU time from the account. The value was chosen by
 * judgement, not measured.
 */
#define POLL_INTERVAL (100 * MILLISECOND)
/* At one reading a second, the newer half covers the longest history of a flight recorder. */
enum { MOST_READINGS = 256 };
/*
 * Ticks that cover this share of the CPU time are taken to be typical of all of it. The value was chosen by
 * judgement, not measured.
 */
#define TYPICAL_TICKS_SHARE 0.75
/* With many processes, the meter polls less often, so that polling takes no more than this share of a CPU. */
#define POLL_COST_SHARE 0.01

enum total {
    /* These grow during pauses too, so the meter has to subtract that growth. */
    ELAPSED,
    /* The CPU time that the scheduler accounted, or 0 where it cannot be compared with the events. */
    SCHEDULED,
    USER_TICKS,   /* The five TICKS totals are nanoseconds too, but are measured in ticks. */
    KERNEL_TICKS, /* This includes INTERRUPT_TICKS. */
    INTERRUPT_TICKS,
    IDLE_TICKS,
    STEAL_TICKS,
    RUNNABLE,  /* The time that the main threads waited for a CPU. */
    FORBIDDEN, /* The CPU time of processes that the user may not measure. */
    DETACHED,  /* The CPU time of processes whose events the kernel removed at exec. */
    THREADS_STARTED,
    TOTALS_WITH_PAUSES,

    FOLLOWED = TOTALS_WITH_PAUSES, /* The time for which the first event was enabled. */
    BEYOND_FOLLOWED,               /* The most by which SCHEDULED has exceeded FOLLOWED. */
    FIRST_EVENT_TOTAL,             /* An `enum event_total` for each event begins here. */
};
enum event_total { COUNT, ENABLED, RUNNING, TOTALS_PER_EVENT };

/*
 * The target's processes that have events, and with `with_descendants` all that are known to come from them.
 */
static void list_processes(const struct time_meter *meter, bool with_descendants, int_vector *pids)
{
    AUTO_VECTOR int_vector all = {0};
    target_list_processes(meter->target, &all);
    vector_each(pid, &all)
        if (!int_vector_has(&meter->events->forbidden, *pid))
            vector_push(pids, *pid);
    if (!with_descendants)
        return;
    /* An orphan is no longer among the children of any of them. */
    AUTO_VECTOR task_list living = {0};
    tasks_list_living(meter->tasks, &living);
    vector_each(task, &living)
        if (task->pid == task->tid && task->pid > 0 && !int_vector_has(&meter->events->forbidden, task->pid))
            vector_push(pids, task->pid);
    vector_each(process, &meter->unsampled.living)
        if (meter->unsampled.programs.items[process->program].cause == UNSAMPLED_DETACHED)
            vector_push(pids, process->pid);
}

static struct cpu_time read_processes(const struct time_meter *meter)
{
    AUTO_VECTOR int_vector pids = {0};
    list_processes(meter, meter->includes_children, &pids);
    return meter->includes_children ? cpu_time_of_families(&pids) : cpu_time_of_processes(&pids);
}

/* The ticks of a process are gone once it has been reaped by a parent outside the target. */
static void keep_ticks(struct time_meter *meter, struct cpu_time processes)
{
    if (processes.user + processes.kernel > meter->fullest_ticks.user + meter->fullest_ticks.kernel)
        meter->fullest_ticks = processes;
}

/* Sets `figures` to the kernel's figures for the totals that grow during pauses too. */
static void read_figures(struct time_meter *meter, u64_vector *figures)
{
    const struct target *target = meter->target;
    vector_extend(figures, TOTALS_WITH_PAUSES);
    uint64_t *figure = figures->items, tick = proc_tick_length();
    struct cpu_usage cpus = proc_cpu_usage(&target->cpus);
    figure[ELAPSED] = clock_now();
    figure[STEAL_TICKS] = cpus.steal * tick;
    figure[THREADS_STARTED] = meter->threads_started;
    if (target->system_wide) {
        figure[USER_TICKS] = cpus.user * tick;
        figure[KERNEL_TICKS] = cpus.kernel * tick;
        figure[INTERRUPT_TICKS] = cpus.interrupts * tick;
        figure[IDLE_TICKS] = cpus.idle * tick;
        return;
    }
    struct cpu_time processes = read_processes(meter);
    /* The scheduler's figure is for whole processes on all CPUs. */
    figure[SCHEDULED] =
        target->inherit && !target->cpus_chosen && target->has_whole_processes ? processes.total : 0;
    figure[RUNNABLE] = 0;
    vector_each(thread, &target->threads)
        figure[RUNNABLE] += thread->tid == thread->pid ? proc_thread_runnable_time(thread->tid) : 0;
    keep_ticks(meter, processes);
    figure[USER_TICKS] = meter->fullest_ticks.user;
    figure[KERNEL_TICKS] = meter->fullest_ticks.kernel;
    if (meter->unsampled.living.count)
        unsampled_tasks_read(&meter->unsampled, sampling_clock_now(meter->options));
    figure[FORBIDDEN] = unsampled_tasks_time(&meter->unsampled, UNSAMPLED_FORBIDDEN);
    figure[DETACHED] = unsampled_tasks_time(&meter->unsampled, UNSAMPLED_DETACHED);
}

void time_meter_begin(struct time_meter *meter)
{
    vector_each(pid, &meter->events->forbidden)
        unsampled_tasks_add_forbidden(&meter->unsampled, *pid);
    meter->includes_children = target_follows_all_children(meter->target);
    vector_extend(&meter->ignored, TOTALS_WITH_PAUSES);
    vector_extend(&meter->at_pause, TOTALS_WITH_PAUSES);
    struct meter_reading *first =
        vector_push(&meter->readings, (struct meter_reading){.time = sampling_clock_now(meter->options)});
    vector_extend(&first->totals, FIRST_EVENT_TOTAL + TOTALS_PER_EVENT * meter->options->events.count);
}

void time_meter_run(struct time_meter *meter, bool runs)
{
    if (runs == !meter->at_pause.count)
        return;
    if (!runs) {
        read_figures(meter, &meter->at_pause);
        return;
    }
    AUTO_VECTOR u64_vector now = {0};
    read_figures(meter, &now);
    for (size_t i = 0; i < TOTALS_WITH_PAUSES; i++)
        meter->ignored.items[i] += subtract_saturating(now.items[i], meter->at_pause.items[i]);
    meter->at_pause.count = 0;
}

void time_meter_follow(struct time_meter *meter, const struct side_band *record)
{
    meter->threads_started += record->type == PERF_RECORD_FORK;
    /* Events on CPUs see every process, whatever it executes. */
    if (!meter->target->system_wide)
        unsampled_tasks_follow(&meter->unsampled, record);
}

static void read_events(const struct time_meter *meter, u64_vector *totals)
{
    const struct events *events = &meter->events->events;
    vector_extend(totals, FIRST_EVENT_TOTAL);
    for (size_t i = 0; i < meter->options->events.count; i++) {
        struct event_reading reading = event_set_read(meter->events, meter->target, i);
        uint64_t numbers[] = {
            [COUNT] = reading.count, [ENABLED] = reading.enabled, [RUNNING] = reading.running};
        vector_append(totals, numbers, TOTALS_PER_EVENT);
        if (events->list.items[i]->profile_index == 0)
            totals->items[FOLLOWED] = meter->target->system_wide
                                          ? totals->items[FOLLOWED] + reading.enabled
                                          : MAX(totals->items[FOLLOWED], reading.enabled);
    }
}

/* A command remains a zombie until its ticks are read, but a process given with -p does not. */
static void poll_ticks(struct time_meter *meter)
{
    uint64_t now = clock_now();
    if (meter->target->is_command || meter->target->system_wide || now < meter->next_tick_poll)
        return;
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    keep_ticks(meter, read_processes(meter));
    double cost = (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - before);
    meter->next_tick_poll = now + MAX(POLL_INTERVAL, (uint64_t)(cost / POLL_COST_SHARE));
}

void time_meter_poll(struct time_meter *meter)
{
    poll_ticks(meter);
    if (!meter->unsampled.living.count || clock_now() < meter->last_poll + POLL_INTERVAL)
        return;
    unsampled_tasks_read(&meter->unsampled, sampling_clock_now(meter->options));
    meter->last_poll = clock_now();
}

/* Drops every second reading of the older half, which keeps memory flat however long the session. */
static void thin_readings(struct time_meter *meter)
{
    size_t kept = 0;
    for (size_t i = 0; i < meter->readings.count; i++) {
        if (i % 2 && i < MOST_READINGS / 2)
            vector_free(&meter->readings.items[i].totals);
        else
            meter->readings.items[kept++] = meter->readings.items[i];
    }
    meter->readings.count = kept;
}

uint64_t time_meter_read(struct time_meter *meter)
{
    struct meter_reading reading = {0};
    /* The events are read last, so that the time in between is not taken for time without events. */
    if (meter->at_pause.count)
        vector_append(&reading.totals, meter->at_pause.items, TOTALS_WITH_PAUSES);
    else
        read_figures(meter, &reading.totals);
    read_events(meter, &reading.totals);
    reading.time = sampling_clock_now(meter->options);
    uint64_t *totals = reading.totals.items;
    for (size_t i = 0; i < TOTALS_WITH_PAUSES; i++)
        totals[i] = subtract_saturating(totals[i], meter->ignored.items[i]);
    totals[BEYOND_FOLLOWED] = subtract_saturating(totals[SCHEDULED], totals[FOLLOWED]);
    /* The scheduler's figures drop when an orphan exits, because no process of the target waits for it. */
    for (size_t i = 0; i < reading.totals.count; i++)
        totals[i] = MAX(totals[i], vector_last(&meter->readings)->totals.items[i]);
    vector_push(&meter->readings, reading);
    if (meter->readings.count > MOST_READINGS)
        thin_readings(meter);
    return reading.time;
}

/* The index of the last reading at or before `time`, or 0. */
static size_t reading_before(const struct time_meter *meter, uint64_t time)
{
    size_t index = 0;
    while (index + 1 < meter->readings.count && meter->readings.items[index + 1].time <= time)
        index++;
    return index;
}

uint64_t time_meter_next_reading(const struct time_meter *meter, uint64_t time)
{
    vector_each(reading, &meter->readings)
        if (reading->time >= time)
            return reading->time;
    return vector_last(&meter->readings)->time;
}

/* System-wide events are enabled all the time, so the busy part of that time is estimated from the ticks. */
static void account_for_cpus(const struct time_meter *meter, const double *growth,
                             struct account_totals *totals)
{
    bool is_cgroup = meter->target->cgroup >= 0;
    double busy_ticks = growth[USER_TICKS] + growth[KERNEL_TICKS];
    double all_ticks = busy_ticks + growth[IDLE_TICKS] + growth[STEAL_TICKS];
    double busy = is_cgroup || !all_ticks ? growth[FOLLOWED] : growth[FOLLOWED] * busy_ticks / all_ticks;
    double tick = (double)proc_tick_length();
    totals->cpu_time = (uint64_t)busy;
    /* Interrupts that hit an idle CPU count as busy time here, but their samples belong to the idle task. */
    if (!is_cgroup)
        totals->cpu_time_error = (uint64_t)(3 * sqrt(busy * tick) + (double)totals->cpus * tick +
                                            growth[INTERRUPT_TICKS] + (all_ticks ? 0 : busy));
    totals->stolen_time = is_cgroup ? (uint64_t)growth[STEAL_TICKS] : 0;
}

static void account_for_tasks(const double *growth, bool has_detached, struct account_totals *totals)
{
    /* A detached process can end between two readings, so the scheduler's surplus is the better figure. */
    double detached = has_detached ? MAX(growth[DETACHED], growth[BEYOND_FOLLOWED]) : 0;
    totals->runnable_time = (uint64_t)growth[RUNNABLE];
    totals->forbidden_time = (uint64_t)growth[FORBIDDEN];
    totals->detached_time = (uint64_t)detached;
    totals->eventless_time = has_detached ? 0 : (uint64_t)growth[BEYOND_FOLLOWED];
    totals->cpu_time =
        (uint64_t)growth[FOLLOWED] + totals->forbidden_time + totals->detached_time + totals->eventless_time;
    /* The events' clock runs on while the hypervisor has the CPU, and the scheduler's does not. */
    double stolen = MIN(growth[STEAL_TICKS], growth[FOLLOWED] - growth[SCHEDULED]);
    totals->stolen_time = (uint64_t)MAX(stolen, 0);
}

static void account_for_kernel_time(const double *growth, struct account_totals *totals)
{
    double ticks = growth[USER_TICKS] + growth[KERNEL_TICKS];
    double followed = (double)(totals->cpu_time - totals->forbidden_time - totals->detached_time);
    double scheduled = followed - (double)totals->stolen_time;
    if (ticks > 0 && (ticks >= TYPICAL_TICKS_SHARE * scheduled || totals->is_system_wide)) {
        totals->kernel_time = (uint64_t)(followed * growth[KERNEL_TICKS] / ticks);
    } else {
        totals->kernel_time = (uint64_t)growth[KERNEL_TICKS];
        totals->unsplit_time = (uint64_t)MAX(scheduled - ticks, 0);
    }
    totals->kernel_time = MAX(totals->kernel_time, MIN(totals->eventless_time, proc_tick_length()));
}

static uint64_t count_living_threads(const struct time_meter *meter)
{
    AUTO_VECTOR task_list living = {0};
    tasks_list_living(meter->tasks, &living);
    return MAX(living.count, meter->target->threads.count);
}

static void account_for_events(const struct time_meter *meter, const double *growth, struct account *account)
{
    for (size_t i = 0; i < meter->options->events.count; i++) {
        const struct event *event = meter->events->events.list.items[i];
        const double *numbers = growth + FIRST_EVENT_TOTAL + (size_t)TOTALS_PER_EVENT * event->index;
        vector_push(&account->events,
                    (struct event_account){.count = (uint64_t)numbers[COUNT],
                                           .enabled = (uint64_t)numbers[ENABLED],
                                           .running = (uint64_t)numbers[RUNNING],
                                           .timer_period = event->timer_period,
                                           .given_up = meter->options->events.items[event->index].given_up});
    }
}

struct account time_meter_account(const struct time_meter *meter, uint64_t since)
{
    const struct meter_reading *last = vector_last(&meter->readings);
    const struct meter_reading *before = &meter->readings.items[reading_before(meter, since)];
    const struct meter_reading *after = before < last ? before + 1 : last;
    double part = since > before->time && after > before
                      ? (double)(since - before->time) / (double)(after->time - before->time)
                      : 0;
    AUTO_FREE double *growth = memory_new(last->totals.count, sizeof *growth);
    for (size_t i = 0; i < last->totals.count; i++)
        growth[i] = (double)(last->totals.items[i] - before->totals.items[i]) -
                    part * (double)(after->totals.items[i] - before->totals.items[i]);

    struct account account = {.totals = {.elapsed_time = MAX((uint64_t)growth[ELAPSED], 1),
                                         .cpus = meter->target->cpus.count,
                                         .is_system_wide = meter->target->system_wide}};
    struct account_totals *totals = &account.totals;
    unsampled_tasks_list(&meter->unsampled, since, &account.unsampled);
    bool has_detached = false;
    vector_each(program, &account.unsampled)
        has_detached |= program->cause == UNSAMPLED_DETACHED;
    if (meter->target->system_wide) {
        account_for_cpus(meter, growth, totals);
    } else {
        account_for_tasks(growth, has_detached, totals);
        totals->threads = (uint64_t)growth[THREADS_STARTED] + count_living_threads(meter);
    }
    account_for_kernel_time(growth, totals);
    /* All that was used between the two readings may lie on either side of `since`. */
    if (part > 0)
        totals->cpu_time_error += (uint64_t)(MAX(part, 1 - part) * (double)(after->totals.items[FOLLOWED] -
                                                                            before->totals.items[FOLLOWED]));
    account_for_events(meter, growth, &account);
    return account;
}

void time_meter_count_survivors(const struct time_meter *meter, struct account *account)
{
    AUTO_VECTOR int_vector pids = {0};
    list_processes(meter, true, &pids);
    cpu_time_of_families(&pids);
    vector_each(pid, &pids) {
        account->totals.survivors += proc_thread_lives(*pid);
        account->totals.runnable_survivors += proc_thread_is_runnable(*pid);
    }
}

void time_meter_free(struct time_meter *meter)
{
    vector_each(reading, &meter->readings)
        vector_free(&reading->totals);
    vector_free(&meter->readings);
    vector_free(&meter->ignored);
    vector_free(&meter->at_pause);
    unsampled_tasks_free(&meter->unsampled);
}
