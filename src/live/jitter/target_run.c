#include "live/jitter/target_run.h"

#include "base/clock.h"
#include "kernel/proc.h"
#include "live/jitter/jitter_advice.h"

#include <sys/stat.h>
#include <unistd.h>

/*
 * These values were chosen by judgement. The totals are taken, and the file is flushed, once each INTERVAL.
 */
#define INTERVAL (2 * SECOND)
/*
 * The rings are read this often, or at the faster rate with --all-tasks and until a gap has set off the
 * trigger.
 */
#define POLL_INTERVAL (100 * MILLISECOND)
#define FAST_POLL_INTERVAL (10 * MILLISECOND)
/*
 * Waits after wake-ups get a note once they are this long in all, and NOTABLE_PERCENT of the measured time.
 */
#define NOTABLE_WAIT MILLISECOND
/* The inode number of the initial PID namespace, which the kernel calls PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

static void take_gap(void *context, const struct gap *gap)
{
    struct target_run *run = context;
    struct spin_plan *plan = &run->options->plan;
    if (gap->ns <= plan->threshold || (plan->most_gaps && run->gap_count == plan->most_gaps))
        return;
    run->gap_count++;
    if (plan->trigger && gap->ns > plan->trigger && !atomic_exchange(&plan->caught, true)) {
        if (plan->signalled)
            kill(plan->signalled, SIGUSR2);
        jitter_expect_catch(run->jitter, gap->cpu, gap->time);
    }
    jitter_add_gap(run->jitter, gap);
}

static void note_task(void *context, uint32_t cpu, const struct mark *task, uint64_t ns)
{
    struct target_run *run = context;
    vector_extend(&run->preempters, cpu + 1);
    run->waited_on = cpu;
    task_times_note_preemption(&run->preempters.items[cpu], task->tid, task->cause, task->time, ns);
}

static uint64_t longest_run(void *context, int tid, uint64_t since)
{
    struct target_run *run = context;
    return task_times_since(&run->preempters.items[run->waited_on], &run->times_at_start, tid, since);
}

static uint32_t successor(void *context, uint64_t since, uint64_t ns)
{
    struct target_run *run = context;
    return task_times_claim(&run->preempters.items[run->waited_on], (int)run->waited_on, since, ns);
}

static bool follow_all_tasks(struct target_run *run, struct error *error)
{
    if (!run->probes.names.count)
        return probe_set_refuse_all_tasks(&run->probes, error);
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE) {
        error_set(error, "--all-tasks cannot recognise threads inside a PID namespace");
        return REMEDY(error, "Run perfglass outside the container, with -p.");
    }
    return cpu_switches_open(&run->switches, &run->session.target.cpus, error);
}

bool target_run_open(struct target_run *run, struct jitter_options *options,
                     struct sampling_options *sampling, char *const *command, int command_output,
                     struct jitter *jitter, struct error *error)
{
    *run = (struct target_run){.options = options, .jitter = jitter, .error = error};
    jitter_begin(jitter,
                 (struct jitter_setup){.source = SOURCE_THREADS, .threshold = options->plan.threshold});
    probe_set_open(&run->probes, jitter, options->all_tasks);
    run->trial = probe_set_try(&run->probes);
    run->gaps = (struct thread_gaps){
        .attribution = {.jitter = jitter,
                        .is_virtual = proc_cpu_has_flag("hypervisor") || proc_reports_steal(),
                        .is_kernel_thread = task_is_kernel_thread,
                        .longest_run = longest_run,
                        .successor = successor,
                        .context = run},
        .sees_all_switches = options->all_tasks,
        .on_gap = take_gap,
        .on_task = note_task,
        .context = run};
    run->events = (struct target_events){
        .session = &run->session, .probes = &run->probes, .pending = &run->gaps.pending};
    sched_getaffinity(0, sizeof run->allowed, &run->allowed);
    /* Capturing them preempts the thread, which would itself be a gap. */
    sampling->no_python_frames = true;
    return target_events_choose(&run->probes, sampling, error) &&
           session_open(&run->session, sampling, command, command_output, error) &&
           (!options->all_tasks || follow_all_tasks(run, error));
}

/* A thread that already runs may have no event for a long time, so its state is read from /proc. */
static void find_states(struct target_run *run)
{
    vector_each(thread, &run->session.target.threads) {
        int64_t cpu = proc_stat_number(thread->tid, STAT_PROCESSOR);
        if (cpu < 0 || int_vector_has(&run->session.set.forbidden, thread->pid))
            continue;
        bool is_runnable = proc_thread_is_runnable(thread->tid);
        if (is_runnable)
            vector_push(&run->found,
                        (struct found_thread){.tid = thread->tid, .cpu_time = proc_thread_time(thread->tid)});
        target_events_push(&run->events, (struct thread_event){.time = clock_now(),
                                                               .type = is_runnable ? THREAD_FOUND_RUNNABLE
                                                                                   : THREAD_FOUND_ASLEEP,
                                                               .pid = thread->pid,
                                                               .tid = thread->tid,
                                                               .cpu = (uint32_t)cpu});
    }
}

/* `time` is the time of the events, or 0 for the present. */
static void note_threads_that_ran(struct target_run *run, uint64_t time)
{
    size_t kept = 0;
    vector_each(thread, &run->found) {
        if (proc_thread_time(thread->tid) == thread->cpu_time)
            run->found.items[kept++] = *thread;
        else
            vector_push(&run->gaps.pending, (struct thread_event){.time = time ?: clock_now(),
                                                                  .type = THREAD_HAS_RUN,
                                                                  .tid = thread->tid});
    }
    run->found.count = kept;
}

void target_run_go(struct target_run *run)
{
    if (run->probes.names.count && !run->options->all_tasks)
        task_times_note_all(&run->times_at_start);
    /* With this policy, waking up preempts nobody. The command has been forked, so it does not inherit it. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    target_events_begin(&run->events);
    proc_list_threads(getpid(), &run->probes.own);
    vector_each(thread, &run->session.target.threads)
        map_put(&run->runnable_times, (uint32_t)thread->tid, 0)->value =
            proc_thread_runnable_time(thread->tid) + 1;
    if (!run->session.target.is_command)
        find_states(run);
    if (run->options->on_start)
        run->options->on_start(run->options);
    run->has_failed = !run_start_command(&run->session.run, run->error);
    run->interval_began = run->polled_at = clock_now();
    run->deadline = run->options->plan.duration ? run->interval_began + run->options->plan.duration : 0;
}

/*
 * The kernel's total of each thread's waits for a CPU includes those after a wake-up, which have no record.
 */
static void read_runnable_times(struct target_run *run)
{
    map_each(entry, &run->events.switched) {
        uint64_t total = proc_thread_runnable_time((int)entry->first);
        uint64_t before = subtract_saturating(map_get(&run->runnable_times, entry->first, 0), 1);
        run->runnable_ns += subtract_saturating(total, before);
        if (total)
            map_put(&run->runnable_times, entry->first, 0)->value = total + 1;
        else
            map_remove(&run->runnable_times, entry->first, 0);
    }
    map_free(&run->events.switched);
}

/*
 * Moves perfglass off the CPUs that the measured threads are on now or have used since `since`. If that
 * leaves no CPU, it avoids only the former, and failing that, none.
 */
static void keep_off_threads(const struct target_run *run, uint64_t since)
{
    AUTO_VECTOR u32_vector occupied = {0};
    thread_gaps_list_cpus(&run->gaps, &occupied);
    cpu_set_t vacant = run->allowed;
    vector_each(cpu, &occupied)
        CPU_CLR(*cpu, &vacant);
    cpu_set_t unused = vacant;
    for (size_t cpu = 0; cpu < run->events.newest.count; cpu++)
        if (run->events.newest.items[cpu] >= since)
            CPU_CLR(cpu, &unused);
    const cpu_set_t *chosen = CPU_COUNT(&unused) ? &unused : &vacant;
    sched_setaffinity(0, sizeof *chosen, CPU_COUNT(chosen) ? chosen : &run->allowed);
}

static void end_interval(struct target_run *run)
{
    thread_gaps_end_interval(&run->gaps, run->events.lost + run->switches.lost);
    run->events.lost = run->switches.lost = 0;
    jitter_file_flush(run->options->file);
    run->interval_began = run->gaps.now;
}

static bool is_over(struct target_run *run, uint64_t now)
{
    const struct spin_plan *plan = &run->options->plan;
    return run->has_failed || workload_has_exited(&run->session.run.workload) ||
           (run->deadline && now >= run->deadline) ||
           (plan->most_gaps && run->gap_count == plan->most_gaps) ||
           (plan->ends_at_catch && atomic_load(&plan->caught));
}

uint64_t target_run_poll(struct target_run *run)
{
    /* A thread's records up to this time are in the rings, whichever CPUs it ran on. */
    uint64_t now = clock_now();
    session_drain(&run->session);
    cpu_switches_read(&run->switches, &run->probes, &run->gaps.pending);
    thread_gaps_advance(&run->gaps, now);
    keep_off_threads(run, now - POLL_INTERVAL);
    target_events_tend(&run->events, now);
    if (now >= run->polled_at + POLL_INTERVAL) {
        vector_each(times, &run->preempters)
            task_times_refresh(times);
        note_threads_that_ran(run, 0);
        read_runnable_times(run);
        run->polled_at = now;
    }
    if (now >= run->interval_began + INTERVAL)
        end_interval(run);
    if (is_over(run, now))
        return 0;
    const struct spin_plan *plan = &run->options->plan;
    bool is_urgent = (plan->trigger && !atomic_load(&plan->caught)) || run->options->all_tasks;
    return MIN(is_urgent ? FAST_POLL_INTERVAL : POLL_INTERVAL,
               run->deadline ? run->deadline - now : UINT64_MAX);
}

static void note_limits(struct target_run *run)
{
    struct jitter *jitter = run->jitter;
    const struct error *refusal = &run->probes.refusal;
    if (!run->probes.names.count)
        jitter_add_note(
            jitter,
            "No tracepoints: %s. So only preemptions and page faults were measured. Tracepoints "
            "would add interrupts, and give each preemption its stack and the name of the task.%s%s",
            refusal->message, *refusal->remedy ? " " : "", refusal->remedy);
    vector_each(note, &run->session.notes)
        jitter_add_note(jitter, "%s", *note);
    vector_each(program, &run->session.meter.unsampled.programs) {
        jitter_add_note(jitter, "The gaps of %s are missing, because the kernel allowed no events on it.",
                        program->name);
        jitter_add_blind_spots(jitter, (struct blind_spots){.holes = 1});
    }
    uint64_t waited = subtract_saturating(run->runnable_ns, run->gaps.off_cpu_ns);
    if (!run->options->all_tasks && run->gaps.has_wake_ups && waited >= NOTABLE_WAIT &&
        percent_of((double)waited, (double)jitter->total->totals.watched_ns) >= NOTABLE_PERCENT)
        jitter_add_note(
            jitter,
            "The threads also waited for a CPU for about %s in all after they were woken. To list "
            "those waits as gaps, give --all-tasks, which needs root.",
            DURATION(waited));
    uint64_t without_callers = subtract_saturating(run->events.minor_faults, run->events.faults_with_callers);
    if (run->events.has_skipped_callers && without_callers)
        jitter_add_note(
            jitter,
            "Minor page faults came so fast that the stack was not copied for %s of them. Those have "
            "at most their innermost function.",
            GROUPED(without_callers));
}

void target_run_end(struct target_run *run)
{
    session_drain(&run->session);
    read_runnable_times(run);
    uint64_t now = clock_now();
    note_threads_that_ran(run, now);
    session_end(&run->session);
    cpu_switches_read(&run->switches, &run->probes, &run->gaps.pending);
    thread_gaps_advance(&run->gaps, now);
    thread_gaps_finish(&run->gaps);
    if (run->has_failed)
        return;
    end_interval(run);
    target_stacks_name(&run->events.stacks);
    note_limits(run);
    jitter_finish(run->jitter);
    jitter_advise(run->jitter, run->options->idle_limit);
}

static uint64_t time_until_next_poll(void *context)
{
    return ((const struct target_run *)context)->longest_sleep;
}

static enum loop_action service_target(void *context, const struct run_wakeup *wakeup)
{
    struct target_run *run = context;
    run->longest_sleep = wakeup->is_last ? 0 : target_run_poll(run);
    return run->longest_sleep ? LOOP_CONTINUE : LOOP_STOP;
}

void target_run_to_end(struct target_run *run)
{
    run_add_source(&run->session.run, (struct run_source){.context = run,
                                                          .service = service_target,
                                                          .longest_sleep = time_until_next_poll});
    target_run_go(run);
    run_loop(&run->session.run, NULL);
    target_run_end(run);
}

int target_run_end_command(struct target_run *run)
{
    return run->session.run.workload.pid ? run_end_command(&run->session.run) : 0;
}

void target_run_close(struct target_run *run)
{
    if (!run->options)
        return;
    target_events_free(&run->events);
    cpu_switches_close(&run->switches);
    if (run->session.options)
        session_close(&run->session);
    descriptor_close(&run->trial);
    thread_gaps_free(&run->gaps);
    probe_set_free(&run->probes);
    vector_free(&run->found);
    vector_free(&run->preempters);
    map_free(&run->times_at_start);
    map_free(&run->runnable_times);
}
