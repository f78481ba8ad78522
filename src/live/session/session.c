#include "live/session/session.h"
#include "live/runtimes/moved_code.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "kernel/tasks/stack_pages.h"
#include "live/readers/python_rate.h"
#include "live/session/host_features.h"
#include "live/session/running_tasks.h"
#include "live/this_system.h"
#include "model/stacks/unwind.h"
#include "model/tasks/capture.h"

#include <sys/mman.h>

/*
 * A ring wakes the loop only once it is an eighth full, so it is also drained this often. The value was
 * chosen by judgement, not measured.
 */
#define LONGEST_DRAIN_INTERVAL (500 * MILLISECOND)
/*
 * For when new mappings do not wake the loop. A shorter interval would catch more short processes, but cost
 * more wake-ups.
 */
#define SIDE_BAND_POLL_INTERVAL (10 * MILLISECOND)
/* Waking the loop takes about this long in a virtual machine, and costs the thread that causes it as much. */
#define COST_OF_WAKEUP (20 * MICROSECOND)
/* For threads that start and exit, it may be woken 500 times a second, or 64 times in a burst. */
static const struct cpu_budget thread_wakeup_budget = {.time_per_cost = 100, .burst = 64 * COST_OF_WAKEUP};
/*
 * With at least this much time between samples, a recording is probably meant to run all the time, and most
 * short processes get no sample. Then all side-band records together may wake the loop only 20 times a
 * second.
 */
#define SPARSE_SAMPLE_INTERVAL (20 * MILLISECOND)
static const struct cpu_budget sparse_wakeup_budget = {.time_per_cost = 2500, .burst = 64 * COST_OF_WAKEUP};
/* With more threads than this, reading each one's time every second would take over 1% of a CPU. */
enum { MOST_THREADS_READ_OFTEN = 1024 };

static void follow_jit_files(struct session *session, int32_t pid)
{
    struct jit *jit = machine_jit_of(session->machine, pid);
    if (jit && (jit_has_code(jit) || jit->dump_path || jit->parent))
        jit_watch_add(&session->jits, &session->machine->origin, jit);
}

void session_deliver(struct session *session, struct bytes bytes, const struct side_band *record)
{
    bool is_task = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;
    if (record->type != PERF_RECORD_READ)
        *(is_task && record->pid != record->tid ? &session->saw_threads : &session->saw_others) = true;
    machine_apply(session->machine, record);
    time_meter_follow(&session->meter, record);
    deep_stacks_follow(session->feed.deep, record);
    interpreters_follow(session->feed.interpreters, record);
    own_contexts_follow(&session->own_contexts, record);
    runtime_watch_follow(&session->runtimes, record);
    node_flags_follow(&session->node_flags, record);
    if (record->type == PERF_RECORD_FORK) {
        thread_times_forget(&session->thread_times, record->tid);
        aliasing_add_fork(&session->aliasing, record->other.tid, record->time);
    } else if (record->type == PERF_RECORD_EXIT) {
        aliasing_add_exit(&session->aliasing, record->tid);
    }
    if (record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_FORK)
        follow_jit_files(session, record->pid);
    record_tally_add(&session->tally, &session->set.events, record);
    session->consumer.other(session->consumer.context, bytes, record);
}

static void deliver_running_time(void *context, struct task_id thread, uint64_t time)
{
    struct session *session = context;
    /* The record is dated just before the last reading, so that it falls into the account that ends there. */
    struct side_band record = {.event = session->set.events.list.items[0],
                               .type = PERF_RECORD_READ,
                               .pid = thread.pid,
                               .tid = thread.tid,
                               .time = vector_last(&session->meter.readings)->time - 1,
                               .counters.running = time};
    session_deliver(session, (struct bytes){0}, &record);
}

/* With a NULL `visit`, the time that the threads have used so far is left out of the recording. */
static void report_thread_times(struct session *session, thread_time_visitor *visit)
{
    const struct target *target = &session->target;
    if (target->system_wide || target->cpus_chosen)
        return;
    AUTO_VECTOR task_list threads = {0};
    if (target->inherit)
        tasks_list_living(&session->machine->tasks, &threads);
    /* The kernel reports no time for the tasks that the events were opened on. A command stays a zombie. */
    vector_each(thread, &target->threads)
        if (!target->inherit || target->is_command)
            vector_push(&threads, (struct task_id){.pid = thread->pid, .tid = thread->tid});
    size_t kept = 0;
    vector_each(thread, &threads) {
        bool is_repeated =
            target->is_command && thread->tid == session->run.workload.pid && thread < vector_last(&threads);
        if (thread->pid > 0 && !is_repeated && !int_vector_has(&session->set.forbidden, thread->pid))
            threads.items[kept++] = *thread;
    }
    threads.count = kept;
    if (!visit || session->has_ended || threads.count <= MOST_THREADS_READ_OFTEN)
        thread_times_report(&session->thread_times, &threads, visit, session);
}

static void write_and_deliver(struct session *session, struct side_band *record)
{
    record->event = record->event ?: session->set.events.list.items[0];
    record->id = record->id ?: record->event->ids.items[0];
    session->scratch.size = 0;
    side_band_write(&session->scratch, record);
    session_deliver(session, output_contents(&session->scratch), record);
}

static bool needs_cut_mapping(const struct session *session, const struct side_band *record)
{
    if (record->type != PERF_RECORD_MMAP2 || record->pid == NO_TASK || !session->unwinds)
        return false;
    const struct space *space =
        tasks_find(&session->machine->tasks, record->pid, record->pid, UINT64_MAX).space;
    return space_find(space, CUT_ADDRESS, UINT64_MAX).owner != session->machine->cut;
}

/* A library's code may have been moved, or the library may be gone. munmap gives no record. */
static bool replaces_file_by_anonymous_code(const struct session *session, const struct side_band *record)
{
    if (record->type != PERF_RECORD_MMAP2 || !(record->mmap.protection & PROT_EXEC) ||
        mapping_kind(record) != OBJECT_ANONYMOUS)
        return false;
    const struct space *space =
        tasks_find(&session->machine->tasks, record->pid, record->pid, UINT64_MAX).space;
    const struct object *replaced =
        space_find(space, record->mmap.start + record->mmap.size / 2, UINT64_MAX).owner;
    return replaced && replaced->kind == OBJECT_FILE;
}

void session_emit(struct session *session, struct side_band *record)
{
    CLEANUP(moved_code_free) struct moved_code moved_code = {.pid = record->pid};
    if (replaces_file_by_anonymous_code(session, record))
        moved_code_identify_now(&moved_code, record);
    if (record->type == PERF_RECORD_MMAP2 && record->pid != NO_TASK) {
        interpreters_preview(session->feed.interpreters, record);
        machine_capture(session->machine, record);
    }
    /* Mapping the vDSO is the last thing that exec does. */
    if (record->type == PERF_RECORD_MMAP2 && session->copies_stacks && !session->samples_sparsely &&
        text_equal(record->text, "[vdso]"))
        stack_pages_touch_initial(record->pid);
    write_and_deliver(session, record);
    if (needs_cut_mapping(session, record)) {
        struct side_band cut =
            side_band_synthetic_mapping(record, CUT_NAME, CUT_MAPPING_START, CUT_MAPPING_SIZE);
        write_and_deliver(session, &cut);
    }
    struct side_band runtime;
    if (session->unwinds && runtime_watch_find_mapping(session->machine, record, &runtime))
        write_and_deliver(session, &runtime);
}

static void touch_stack_pages(const struct resolver *resolver, const struct sample *sample)
{
    uint64_t wanted = resolver->stack.wanted_depth;
    if (LIKELY(!wanted) || !sample->stack.size || wanted <= sample->stack.size ||
        wanted > sample->event->attr.sample_stack_user)
        return;
    uint64_t start = unwind_stack_start(resolver->machine, sample);
    stack_pages_touch(sample->pid, start + sample->stack.size, start + wanted);
}

void session_learn_from_stack(const struct session *session, const struct resolver *resolver,
                              const struct sample *sample)
{
    sample_feed_learn(&session->feed, sample, resolver);
    touch_stack_pages(resolver, sample);
}

static void emit_synthesised(void *session, struct side_band *record)
{
    session_emit(session, record);
}

/*
 * A new process or mapping must be looked at while it exists, so each side-band record wakes the loop. But a
 * new thread can wait. While a program does nothing but start threads, their records are read in batches.
 */
static void pace_side_band(struct session *session)
{
    uint64_t now = clock_now(), delay = 0;
    if (session->samples_sparsely ? session->saw_threads || session->saw_others
                                  : session->saw_threads && !session->saw_others) {
        cpu_budget_charge(&session->thread_wakeups, now, COST_OF_WAKEUP);
        delay = MIN(cpu_budget_delay(&session->thread_wakeups, now),
                    COST_OF_WAKEUP * session->thread_wakeups.time_per_cost);
    }
    session->saw_threads = session->saw_others = false;
    session->side_band_wakeups = delay ? -1 : session->rings.wakeups[RING_SIDE_BAND];
    session->side_band_delay = delay ?: UINT64_MAX;
}

static uint64_t longest_sleep(void *context)
{
    struct session *session = context;
    if (session->held.order.count)
        return 0;
    uint64_t for_names =
        MIN(jit_watch_longest_sleep(&session->jits), runtime_watch_longest_sleep(&session->runtimes));
    return MIN(MIN(for_names, session->side_band_delay), sample_feed_longest_sleep(&session->feed));
}

static enum loop_action service_rings(void *context, const struct run_wakeup *wakeup)
{
    struct session *session = context;
    bool is_attached = !session->target.is_command && !session->target.system_wide;
    bool targets_have_exited = is_attached && event_set_targets_gone(&session->set);
    session_drain(session);
    pace_side_band(session);
    return targets_have_exited ? LOOP_STOP : LOOP_CONTINUE;
}

static void create_machine(struct session *session)
{
    const struct sampling_options *options = session->options;
    host_features_describe(&session->features, options);
    session->machine = machine_new(&(struct naming_options){.system = &this_system}, &session->features);
    machine_set_architecture(session->machine, session->features.arch);
    struct origin *origin = &session->machine->origin;
    origin->live = true;
    origin->has_clock_id = options->has_clock;
    origin->clock_id = options->clock;
    origin->finished_at = UINT64_MAX;
    session->samples_sparsely = !options->switch_events;
    vector_each(spec, &options->events) {
        session->samples_sparsely &= event_time_per_sample(&spec->attr) >= SPARSE_SAMPLE_INTERVAL;
        session->unwinds |= sampling_unwinds(options, &spec->attr);
        session->copies_stacks |= spec->attr.sample_stack_user != 0;
    }
}

bool session_open(struct session *session, struct sampling_options *options, char *const *command,
                  int command_output, struct error *error)
{
    *session = (struct session){.options = options, .run = run_open(), .target.cgroup = -1};
    /* With another target, the command only says how long to record. */
    if (!options->no_node_flags && !target_options_name_anything(&options->target))
        node_flags_add(&session->node_flags, command, &session->notes);
    if (!run_prepare_command(&session->run, command, command_output, error) ||
        !target_resolve(&session->target, &options->target, session->run.workload.pid, error))
        return false;
    python_rate_choose(options, &session->target, command, &session->notes);
    if (!wait_source_plan(options, &session->target, error) ||
        !sampling_configure(options, &session->target, &session->notes, error))
        return false;
    options->spare_locked_size =
        add_saturating(options->spare_locked_size, exit_times_locked_size(&session->target));
    if (!ring_set_open(&session->rings, options, &session->target, error) ||
        !sampling_fit_ring(options, session->rings.sample_size, &session->notes, error))
        return false;
    exit_times_open(&session->exit_times, options, &session->target);
    if (!event_set_open(&session->set, options, &session->target, &session->rings, &session->notes, error))
        return false;
    session->side_times = memory_new(session->rings.cpu_count, sizeof *session->side_times);
    create_machine(session);
    sample_feed_open(&session->feed, &session->rings, &session->set, options, &session->target,
                     session->machine);
    session->meter = (struct time_meter){.options = options,
                                         .target = &session->target,
                                         .events = &session->set,
                                         .tasks = &session->machine->tasks};
    time_meter_begin(&session->meter);
    session->aliasing.period = session->set.events.list.items[0]->timer_period;
    if (session->target.inherit)
        own_contexts_begin(&session->own_contexts, &session->set.events, &session->target);
    vector_each(pid, &session->set.forbidden)
        if (pid == session->set.forbidden.items || int_vector_has(&options->target.pids, *pid))
            vector_push(&session->notes,
                        text_format("Leaving out process %d, which this user may not measure.", *pid));
    uint64_t interval = session->rings.wakes_at_side_band ? LONGEST_DRAIN_INTERVAL : SIDE_BAND_POLL_INTERVAL;
    session->thread_wakeups = session->samples_sparsely ? sparse_wakeup_budget : thread_wakeup_budget;
    pace_side_band(session);
    run_add_source(&session->run, (struct run_source){.context = session,
                                                      .service = service_rings,
                                                      .descriptor = &session->side_band_wakeups,
                                                      .interval = interval,
                                                      .longest_sleep = longest_sleep});
    run_add_source(&session->run, (struct run_source){.descriptor = &session->feed.wakeups});
    return wait_source_open(session, error);
}

struct event *session_add_event(struct session *session, const struct perf_event_attr *attr, const char *name)
{
    /* The kernel counts its ids up from 1. */
    const uint64_t first_made_up_id = 1ULL << 62;
    struct events *events = &session->set.events;
    struct event *event = events_add(events, attr);
    event_set_name(event, name, strlen(name));
    events_add_id(events, event, first_made_up_id + event->index);
    events_link_copies(events);
    return event;
}

static void resume_meters(struct session *session)
{
    session->paused = false;
    wait_source_observe(session->waits, true);
    time_meter_run(&session->meter, true);
    report_thread_times(session, NULL);
}

void session_enable(struct session *session, bool enabled)
{
    if (enabled == !session->paused)
        return;
    if (!enabled)
        time_meter_run(&session->meter, false);
    event_set_enable(&session->set, enabled);
    if (enabled) {
        resume_meters(session);
        return;
    }
    wait_source_observe(session->waits, false);
    if (!session->has_ended)
        session_take_reading(session);
    session->paused = true;
    session->was_paused |= !session->has_ended;
}

uint64_t session_take_reading(struct session *session)
{
    uint64_t time = time_meter_read(&session->meter);
    if (!session->paused)
        report_thread_times(session, deliver_running_time);
    return time;
}

void session_begin(struct session *session, struct session_consumer consumer)
{
    struct record_maker maker = {
        .take = emit_synthesised, .context = session, .with_data = sampling_maps_data(session->options)};
    session->consumer = consumer;
    sample_feed_start_readers(&session->feed);
    session->paused = true;
    session->was_paused = session->options->starts_disabled;
    bool samples_kernel = false;
    vector_each(event, &session->set.events.list)
        samples_kernel |= !(*event)->attr.exclude_kernel;
    if (samples_kernel)
        running_kernel_describe(&maker);
    if (samples_kernel && session->target.is_command)
        running_command_describe(&maker, session->run.workload.pid, session->run.workload.name);
    /* A command's exec enables its events. */
    if (session->target.is_command && !session->options->starts_disabled)
        resume_meters(session);
    if (session->target.is_command)
        return;
    /*
     * In this order, no task or mapping that appears meanwhile is missed, and no sample precedes its
     * mappings.
     */
    event_set_enable_side_band(&session->set);
    running_target_describe(&maker, &session->target);
    session_enable(session, !session->options->starts_disabled);
}

static void emit_lost(struct session *session, uint64_t count)
{
    if (count)
        session_emit(session, &(struct side_band){
                                  .type = PERF_RECORD_LOST, .time = session->newest_time, .lost = count});
}

/* Some kernels count the periods that a late timer missed as lost samples, though the ring had room. */
static bool may_have_lost_samples(const struct session *session, const struct event *event)
{
    if (!attr_is_clock(&event->attr) || ring_use_of(&event->attr) != RING_FORWARD)
        return true;
    for (size_t i = 0; i < session->rings.cpu_count; i++)
        if (ring_may_have_overflowed(&session->rings.rings[RING_FORWARD][i]))
            return true;
    return false;
}

/* A LOST record is written only before the next record that fits, so the last losses have none. */
static void emit_unreported_losses(struct session *session)
{
    uint64_t side_band =
        subtract_saturating(event_set_side_band_lost(&session->set), session->lost_side_band);
    session->lost_side_band += side_band;
    emit_lost(session, side_band);
    uint64_t total = session->lost_side_band, reported = 0;
    for (size_t i = 0; i < session->options->events.count; i++)
        if (may_have_lost_samples(session, session->set.events.list.items[i]))
            total += event_set_read(&session->set, &session->target, i).lost;
    vector_each(event, &session->tally.events)
        reported += event->lost_in_ring;
    emit_lost(session, subtract_saturating(total, reported));
}

void session_end(struct session *session)
{
    bool was_sampling = !session->paused;
    session->has_ended = true;
    session_enable(session, false);
    session_drain(session);
    if (session->held.order.count)
        session_drain(session);
    emit_unreported_losses(session);
    time_meter_read(&session->meter);
    if (was_sampling)
        report_thread_times(session, deliver_running_time);
    session->command_has_exited = session->target.is_command && workload_has_exited(&session->run.workload);
}

struct account session_account(const struct session *session, uint64_t since)
{
    struct account account = time_meter_account(&session->meter, since);
    struct account_totals *totals = &account.totals;
    vector_each(spec, &session->options->events)
        totals->stack_size = MAX(totals->stack_size, spec->attr.sample_stack_user);
    totals->kernel_refused = session->set.kernel_refused;
    totals->paranoid_plus_one = (uint64_t)(kernel_setting("perf_event_paranoid", 2) + 1);
    totals->max_sample_rate = (uint64_t)kernel_setting("perf_event_max_sample_rate", 0);
    deep_stacks_account(session->feed.deep, totals);
    totals->aliased_per_million = (uint64_t)(1e6 * aliasing_misplaced_share(&session->aliasing));
    interpreters_account(session->feed.interpreters, totals);
    totals->lost_side_band = session->lost_side_band - session->earlier_lost_side_band;
    totals->resynchronisations = session->resynchronisations;
    totals->ran_to_end =
        session->command_has_exited && !session->run.signals.stop && !session->was_paused && !since;
    if (session->command_has_exited && session->target.inherit)
        time_meter_count_survivors(&session->meter, &account);
    return account;
}

void session_restart_account(struct session *session)
{
    session->earlier_lost_side_band = session->lost_side_band;
    session->resynchronisations = 0;
    deep_stacks_restart_account(session->feed.deep);
    interpreters_restart_account(session->feed.interpreters);
    aliasing_free(&session->aliasing);
    session->aliasing = (struct aliasing){.period = session->aliasing.period};
}

void session_close(struct session *session)
{
    run_close(&session->run);
    wait_source_free(session->waits);
    sample_feed_close(&session->feed);
    event_set_close(&session->set);
    ring_set_close(&session->rings);
    jit_watch_free(&session->jits);
    machine_free(session->machine);
    features_free(&session->features);
    time_meter_free(&session->meter);
    thread_times_free(&session->thread_times);
    own_contexts_free(&session->own_contexts);
    aliasing_free(&session->aliasing);
    runtime_watch_free(&session->runtimes);
    node_flags_close(&session->node_flags);
    exit_times_close(&session->exit_times);
    target_free(&session->target);
    record_tally_free(&session->tally);
    text_list_free(&session->notes);
    timed_records_free(&session->held);
    output_free(&session->scratch);
    for (size_t i = 0; i < COUNT_OF(session->workers); i++)
        delivery_worker_free(&session->workers[i]);
    free(session->side_times);
}
