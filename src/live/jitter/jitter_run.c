/*
 * Runs `jitter` with a spinning thread on each CPU: it takes the gaps that those threads queue, finds their
 * causes from each CPU's events, and adds them to the result.
 */
#include "live/jitter/jitter_run.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "live/jitter/jitter_advice.h"
#include "live/jitter/jitter_counts.h"

#include <malloc.h>
#include <sched.h>
#include <unistd.h>

/*
 * All of these limits were chosen by judgement. The totals and the kernel's counts are taken once each
 * INTERVAL.
 */
#define INTERVAL (2 * SECOND)
/* The queues are read this often, or at the faster rate while more than FLOOD_RATE gaps come in a second. */
#define POLL_INTERVAL (100 * MILLISECOND)
#define FAST_POLL_INTERVAL (10 * MILLISECOND)
enum { FLOOD_RATE = 20000 };
/* Reading the counters with cold caches can take this long. */
#define COLDEST_READING (100 * MICROSECOND)
/* The CPU's speed is computed only if the time since the last reading is this many times the gap's length. */
enum { LEAST_SPEED_SAMPLE = 20 };

bool jitter_choose_cpus(int_vector *cpus, struct error *error)
{
    cpu_set_t allowed;
    CLEANUP(target_free) struct target target;
    bool are_chosen = cpus->count;
    if (!target_resolve(&target, &(struct target_options){.cpus = *cpus}, 0, error))
        return false;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return FAIL(error, "this machine has more than %d CPUs, which is the limit", CPU_SETSIZE);
    cpus->count = 0;
    vector_each(cpu, &target.cpus)
        if (are_chosen || CPU_ISSET(*cpu, &allowed))
            vector_push(cpus, *cpu);
    if (!are_chosen && cpus->count > 1)
        vector_splice(cpus, 0, 1, 0);
    return true;
}

int jitter_keep_off(const int_vector *cpus)
{
    cpu_set_t others;
    sched_getaffinity(0, sizeof others, &others);
    int shared = -1;
    vector_each(cpu, cpus) {
        shared = shared < 0 && CPU_ISSET(*cpu, &others) ? *cpu : shared;
        CPU_CLR(*cpu, &others);
    }
    if (CPU_COUNT(&others))
        shared = -1;
    else
        CPU_SET(shared, &others);
    sched_setaffinity(0, sizeof others, &others);
    return shared;
}

static uint64_t longest_run(void *context, int tid, uint64_t since)
{
    struct watch *watch = context;
    return task_times_since(&watch->preempters, watch->times_at_start, tid, since);
}

static uint32_t successor(void *context, uint64_t since, uint64_t ns)
{
    struct watch *watch = context;
    return task_times_claim(&watch->preempters, watch->spinner.cpu, since, ns);
}

static bool open_watch(struct jitter_run *run, int cpu, bool is_virtual, struct error *error)
{
    struct watch *watch = &run->watches[run->watch_count++];
    watch->probes.ring.descriptor = -1;
    watch->attribution = (struct attribution){.jitter = run->jitter,
                                              .is_virtual = is_virtual,
                                              .is_kernel_thread = task_is_kernel_thread,
                                              .longest_run = run->options->all_tasks ? NULL : longest_run,
                                              .successor = successor,
                                              .context = watch};
    watch->times_at_start = &run->times_at_start;
    if (!spinner_start(&watch->spinner, &run->options->plan, cpu, error))
        return false;
    thread_probes_open(&watch->probes, &run->probes, watch->spinner.tid, cpu, run->options->cpus.count);
    watch->spinner.counters.reads_usage = !watch->probes.ring.control;
    return !run->options->all_tasks || watch->probes.descriptors.count ||
           probe_set_refuse_all_tasks(&run->probes, error);
}

static void note_limits(struct jitter_run *run)
{
    const struct watch *last = &run->watches[run->watch_count - 1];
    if (!last->probes.descriptors.count)
        jitter_add_note(run->jitter,
                        "No tracepoints: %s. The causes come from %s, /proc/interrupts and timing. "
                        "Tracepoints would name "
                        "each interrupt, softirq, NMI and task.%s%s",
                        run->probes.refusal.message,
                        last->probes.ring.control ? "switch records" : "counts of switches",
                        *run->probes.refusal.remedy ? " " : "", run->probes.refusal.remedy);
    if (run->shared_cpu >= 0)
        jitter_add_note(run->jitter,
                        "perfglass could use no other CPU, so its own thread ran on CPU %d. The gaps that it "
                        "caused are listed under its name.",
                        run->shared_cpu);
}

bool jitter_run_open(struct jitter_run *run, struct jitter_options *options, struct jitter *jitter,
                     struct error *error)
{
    *run = (struct jitter_run){.options = options, .jitter = jitter, .loop = run_open()};
    spin_plan_calibrate(&options->plan);
    jitter_begin(jitter, (struct jitter_setup){.source = SOURCE_SPIN,
                                               .threshold = options->plan.threshold,
                                               .counter = options->plan.counter_name});
    probe_set_open(&run->probes, jitter, options->all_tasks);
    vector_push(&run->probes.own, gettid());
    run->watches = memory_new(options->cpus.count, sizeof *run->watches);
    bool is_virtual = proc_cpu_has_flag("hypervisor") || proc_reports_steal();
    vector_each(cpu, &options->cpus)
        if (!open_watch(run, *cpu, is_virtual, error))
            return false;
    run->shared_cpu = jitter_keep_off(&options->cpus);
    note_limits(run);
    return true;
}

void jitter_run_go(struct jitter_run *run)
{
    /* Giving memory back would send TLB shootdowns to the spinners. */
#ifdef M_MMAP_MAX
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
#endif
    if (run->options->on_start)
        run->options->on_start(run->options);
    if (run->watches[0].probes.descriptors.count)
        task_times_note_all(&run->times_at_start);
    jitter_counts_take(run, false);
    run->interval_began = clock_now();
    vector_push(&run->working, run->interval_began);
    for (size_t i = 0; i < run->watch_count; i++)
        spinner_go(&run->watches[i].spinner);
}

/*
 * Attributes a gap on the CPU that perfglass shares to perfglass's own thread, if that ran during the gap.
 * Without tracepoints, the task that caused a switch is unknown, but this thread knows when it ran.
 */
static void name_own_work(struct jitter_run *run, struct gap *gap)
{
    const uint64_t *worked = numbers_floor(&run->working, gap->time + gap->ns);
    if ((int)gap->cpu != run->shared_cpu || !worked || *worked < gap->time)
        return;
    for (struct gap_part *part = gap->parts; part < gap->parts + gap->part_count; part++) {
        struct cause cause = run->jitter->causes.items[part->cause];
        if (text_equal(cause.name, UNNAMED_TASK))
            part->cause = jitter_cause(run->jitter, CAUSE_TASK, EVIDENCE_INFERRED, OWN_THREAD_NAME);
    }
}

/*
 * Returns the CPU's speed between two gaps, in thousandths of its nominal frequency, or 0 if it is unknown.
 */
static uint16_t speed_before(const struct queued_gap *gap, const struct queued_gap *last)
{
    uint64_t actual = gap->readings.msrs[MSR_APERF] - last->readings.msrs[MSR_APERF];
    uint64_t nominal = gap->readings.msrs[MSR_MPERF] - last->readings.msrs[MSR_MPERF];
    if (!nominal || gap->read_at - last->read_at < LEAST_SPEED_SAMPLE * MAX(gap->ns, 5 * MICROSECOND))
        return 0;
    return (uint16_t)MIN(1000.0 * (double)actual / (double)nominal, UINT16_MAX);
}

static struct gap_clues clues_between(const struct queued_gap *last, const struct queued_gap *gap)
{
    const struct gap_readings *before = &last->readings, *after = &gap->readings;
    uint64_t ran = after->cpu_time - before->cpu_time;
    return (struct gap_clues){
        .missing_ns = after->cpu_time ? subtract_saturating(gap->read_at - last->read_at, ran) : 0,
        .smis = (uint32_t)(after->msrs[MSR_SMI] - before->msrs[MSR_SMI]),
        .switches = after->switches - before->switches,
        .faults = after->faults - before->faults};
}

static void take_gap(struct jitter_run *run, struct watch *watch, const struct queued_gap *spun)
{
    struct gap gap = {.time = spun->start,
                      .ns = spun->ns,
                      .cpu = (uint32_t)watch->spinner.cpu,
                      .speed = speed_before(spun, &watch->last)};
    struct gap_clues clues = watch->last.read_at ? clues_between(&watch->last, spun) : (struct gap_clues){0};
    watch->smis += clues.smis;
    watch->last = *spun;
    if (!gap.ns)
        return;
    attribute_gap(&watch->attribution, &gap, clues);
    name_own_work(run, &gap);
    /*
     * A short, unexplained gap while the spinner read its counters may be just that read, slowed by cold
     * caches. It would follow each tick, and so be mistaken for a periodic cause outside the kernel.
     */
    if (spun->in_reading && !gap.part_count && gap.ns < COLDEST_READING)
        gap_add_part(&gap,
                     jitter_cause(run->jitter, CAUSE_UNKNOWN, EVIDENCE_NONE,
                                  "while perfglass read counters after a gap"),
                     gap.ns, 1);
    if (spun->is_catch)
        jitter_expect_catch(run->jitter, gap.cpu, gap.time);
    if (gap.ns > run->options->plan.threshold)
        jitter_add_gap(run->jitter, &gap);
}

static void read_marks(struct jitter_run *run, struct watch *watch)
{
    mark_vector *marks = &watch->attribution.marks;
    size_t first = marks->count;
    thread_probes_read(&watch->probes, &run->probes, marks);
    for (size_t i = first; i < marks->count && !run->options->all_tasks; i++) {
        const struct mark *mark = &marks->items[i], *preempter = &watch->preempter;
        if (mark->type == MARK_BACK && preempter->tid)
            task_times_note_preemption(&watch->preempters, preempter->tid, preempter->cause, preempter->time,
                                       mark->time - preempter->time);
        if (mark->type == MARK_BACK || mark->type == MARK_TASK)
            watch->preempter = *mark;
    }
}

static void drain(struct jitter_run *run, struct watch *watch)
{
    /*
     * The queue's length is read before the ring, so that the ring already has every event (mark) that
     * happened during those gaps.
     */
    size_t queued = spinner_queued(&watch->spinner);
    read_marks(run, watch);
    while (queued--) {
        struct queued_gap gap = spinner_take(&watch->spinner);
        take_gap(run, watch, &gap);
    }
    attribution_trim(&watch->attribution);
    /*
     * The tasks' CPU times are not read while the spinner is preempted, since that gap needs a reading from
     * before it.
     */
    if (!watch->preempter.tid)
        task_times_refresh(&watch->preempters);
}

static void end_interval(struct jitter_run *run)
{
    jitter_counts_take(run, true);
    for (struct watch *watch = run->watches; watch < run->watches + run->watch_count; watch++) {
        struct spin_totals now = spinner_totals(&watch->spinner), reported = watch->reported;
        jitter_end_interval(run->jitter, (uint32_t)watch->spinner.cpu,
                            (struct jitter_interval){.watched_ns = now.watched_ns - reported.watched_ns,
                                                     .turns = now.turns - reported.turns,
                                                     .turning_ns = now.turning_ns - reported.turning_ns,
                                                     .reading_ns = now.reading_ns - reported.reading_ns,
                                                     .unlisted = now.dropped - reported.dropped,
                                                     .unlisted_ns = now.dropped_ns - reported.dropped_ns,
                                                     .lost_records = watch->probes.lost});
        watch->reported = now;
        watch->probes.lost = 0;
    }
    jitter_file_flush(run->options->file);
    run->interval_began = clock_now();
}

uint64_t jitter_run_poll(struct jitter_run *run)
{
    bool spinning = false;
    size_t most_queued = 0;
    uint64_t now = clock_now(), waited = now - *vector_last(&run->working);
    vector_push(&run->working, now);
    for (struct watch *watch = run->watches; watch < run->watches + run->watch_count; watch++) {
        spinning |= !atomic_load(&watch->spinner.finished);
        most_queued = MAX(most_queued, spinner_queued(&watch->spinner));
        drain(run, watch);
    }
    if (spinning && now >= run->interval_began + INTERVAL)
        end_interval(run);
    /*
     * The gap that this call causes on a shared CPU is queued only afterwards, so the last few times are
     * kept.
     */
    vector_splice(&run->working, 0, subtract_saturating(run->working.count, 8), 0);
    vector_push(&run->working, clock_now());
    if (!spinning)
        return 0;
    return most_queued * SECOND > FLOOD_RATE * waited ? FAST_POLL_INTERVAL : POLL_INTERVAL;
}

void jitter_run_end(struct jitter_run *run)
{
    vector_push(&run->working, clock_now());
    for (struct watch *watch = run->watches; watch < run->watches + run->watch_count; watch++) {
        spinner_stop(&watch->spinner);
        drain(run, watch);
        if (watch->spinner.strayed)
            jitter_add_note(run->jitter,
                            "CPU %d was measured only until the measuring thread was moved to another CPU.",
                            watch->spinner.cpu);
        jitter_add_blind_spots(run->jitter, (struct blind_spots){.holes = watch->spinner.strayed});
    }
    end_interval(run);
    jitter_finish(run->jitter);
    jitter_advise(run->jitter, run->options->idle_limit);
}

static uint64_t time_until_next_read(void *context)
{
    return ((const struct jitter_run *)context)->longest_sleep;
}

static enum loop_action service_spinners(void *context, const struct run_wakeup *wakeup)
{
    struct jitter_run *run = context;
    run->longest_sleep = wakeup->is_last ? 0 : jitter_run_poll(run);
    return run->longest_sleep ? LOOP_CONTINUE : LOOP_STOP;
}

void jitter_run_to_end(struct jitter_run *run)
{
    run->longest_sleep = FAST_POLL_INTERVAL;
    run_add_source(&run->loop, (struct run_source){.context = run,
                                                   .service = service_spinners,
                                                   .longest_sleep = time_until_next_read});
    jitter_run_go(run);
    run_loop(&run->loop, NULL);
    jitter_run_end(run);
}

void jitter_run_close(struct jitter_run *run)
{
    if (!run->options)
        return;
    for (struct watch *watch = run->watches; watch < run->watches + run->watch_count; watch++) {
        spinner_free(&watch->spinner);
        thread_probes_close(&watch->probes);
        attribution_free(&watch->attribution);
    }
    free(run->watches);
    probe_set_free(&run->probes);
    vector_free(&run->working);
    map_free(&run->interrupts);
    map_free(&run->times_at_start);
    run_close(&run->loop);
}
