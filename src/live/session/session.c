#include "live/session/session.h"
#include "live/session/moved_code.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"
#include "kernel/proc.h"
#include "kernel/tasks/stack_pages.h"
#include "live/readers/python_rate.h"
#include "live/session/host_features.h"
#include "live/session/running_tasks.h"
#include "live/session/skid.h"
#include "live/this_system.h"
#include "model/stacks/unwind.h"
#include "model/tasks/capture.h"

#include <sys/mman.h>

/* A ring wakes the loop only once it is an eighth full, so it is also drained this often. The value is a
 * choice, not a measurement. */
#define LONGEST_DRAIN_INTERVAL (500 * MILLISECOND)
/* For when new mappings do not wake the loop. It is a choice between short processes and few wake-ups. */
#define SIDE_BAND_POLL_INTERVAL (10 * MILLISECOND)
/*
 * The longest side-band record is an MMAP2 with a path of PATH_MAX bytes. If a ring has less room than this,
 * one may have been dropped.
 */
enum { LONGEST_SIDE_BAND = 4352 };
/* With more threads than this, reading each one's time every second would take over 1% of a CPU. */
enum { MOST_THREADS_READ_OFTEN = 1024 };

static void follow_jit_files(struct session *session, int32_t pid)
{
    struct jit *jit = machine_jit_of(session->machine, pid);
    if (jit && (jit_has_code(jit) || jit->dump_path || jit->parent))
        jit_watch_add(&session->jits, &session->machine->origin, jit);
}

static void deliver(struct session *session, struct bytes bytes, const struct side_band *record)
{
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

/* Exits are reported during pauses too, and are then dropped. */
static void deliver_exit_times(struct session *session)
{
    for (struct exit_time exit; exit_times_next(&session->exit_times, &session->target, &exit);) {
        uint64_t time = thread_times_unreported(&session->thread_times, exit.thread.tid, exit.cpu_time);
        struct side_band record = {.event = session->set.events.list.items[0],
                                   .type = PERF_RECORD_READ,
                                   .pid = exit.thread.pid,
                                   .tid = exit.thread.tid,
                                   .time = exit.time,
                                   .counters = {.enabled = time, .running = time}};
        if (time && (!session->paused || session->has_ended))
            deliver(session, (struct bytes){0}, &record);
    }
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
    deliver(session, (struct bytes){0}, &record);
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
    deliver(session, output_contents(&session->scratch), record);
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
    if (record->type == PERF_RECORD_MMAP2 && session->copies_stacks && text_equal(record->text, "[vdso]"))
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
    sample_feed_learn(&session->feed, sample, &resolver->stack);
    touch_stack_pages(resolver, sample);
}

static void emit_synthesised(void *session, struct side_band *record)
{
    session_emit(session, record);
}

static uint64_t longest_sleep(void *context)
{
    struct session *session = context;
    if (session->held.order.count)
        return 0;
    uint64_t for_names =
        MIN(jit_watch_longest_sleep(&session->jits), runtime_watch_longest_sleep(&session->runtimes));
    return MIN(for_names, sample_feed_longest_sleep(&session->feed));
}

static enum loop_action service_rings(void *context, const struct run_wakeup *wakeup)
{
    struct session *session = context;
    bool is_attached = !session->target.is_command && !session->target.system_wide;
    bool targets_have_exited = is_attached && event_set_targets_gone(&session->set);
    session_drain(session);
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
    vector_each(spec, &options->events) {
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
    run_add_source(&session->run, (struct run_source){.context = session,
                                                      .service = service_rings,
                                                      .descriptor = &session->rings.wakeups[RING_SIDE_BAND],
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

/* Moves each side-band ring's records to `held`, and returns the newest time among them. */
static uint64_t sweep_side_band(struct session *session)
{
    uint64_t newest = 0;
    for (size_t i = 0; i < session->rings.cpu_count; i++) {
        struct ring *ring = &session->rings.rings[RING_SIDE_BAND][i];
        uint64_t head = ring_head(ring);
        bool was_full = head - ring->tail + LONGEST_SIDE_BAND > ring->size;
        for (struct bytes bytes; ring_next(ring, head, &bytes);) {
            struct record record = record_at(bytes.data, false);
            struct side_band parsed;
            if (!side_band_parse(&session->set.events, &record, &parsed))
                continue;
            if (record.type == PERF_RECORD_LOST)
                session->lost_side_band += parsed.lost;
            output_bytes(timed_records_room(&session->held, parsed.time), bytes.data, bytes.size);
            newest = MAX(newest, session->side_times[i] = parsed.time);
        }
        ring_commit(ring);
        if (was_full)
            session->overflowed_at = MIN(session->overflowed_at ?: UINT64_MAX, session->side_times[i] + 1);
    }
    return newest;
}

/* Delivers the held side-band records up to the time `horizon`, in time order. */
static void apply_held(struct session *session, uint64_t horizon)
{
    struct timed_records *held = &session->held;
    vector_sort_by_key(&held->order, time);
    size_t ready = vector_count_up_to(&held->order, time, horizon);
    for (size_t i = 0; i < ready; i++) {
        struct record record = timed_records_at(held, i);
        struct side_band parsed;
        side_band_parse(&session->set.events, &record, &parsed);
        if (record.type == PERF_RECORD_MMAP2)
            session_emit(session, &parsed);
        else
            deliver(session, (struct bytes){.data = record.start, .size = record.size}, &parsed);
        session->newest_time = MAX(session->newest_time, held->order.items[i].time);
    }
    vector_splice(&held->order, 0, ready, 0);
    timed_records_compact(held);
}

/* The record and the sample stay valid until the next call. */
static bool parse_sample(struct session *session, struct record *record, struct sample *sample)
{
    if (!sample_parse(&session->set.events, record, sample))
        return false;
    skid_correct(&session->set.events, record, sample, &session->corrected_sample);
    return true;
}

static void check_aliasing(struct session *session, const struct sample *sample)
{
    if (sample->event->index == 0)
        aliasing_add_sample(&session->aliasing, sample->tid, sample->time);
}

struct sample_delivery {
    struct session *session;
    uint64_t applied; /* The time up to which the side-band records have been applied. */
    struct sample sample;
};

/*
 * Delivers all records up to the ring's noted head, and later ones up to the time `applied`. If this thread
 * was delayed between the two, that can be many, and they must be delivered before pruning forgets their
 * tasks.
 */
static bool deliver_from_sample_ring(void *context, const struct fed_record *fed)
{
    struct sample_delivery *delivery = context;
    struct session *session = delivery->session;
    struct sample *sample = &delivery->sample;
    struct record record = record_at(fed->bytes.data, false);
    struct side_band parsed;
    if (record.type == PERF_RECORD_SAMPLE && parse_sample(session, &record, sample)) {
        if (fed->is_after_head && sample->time > delivery->applied)
            return false;
        if (fed->captured)
            deep_stacks_extend(session->feed.deep, sample, fed->captured);
        session->newest_time = MAX(session->newest_time, sample->time);
        check_aliasing(session, sample);
        session->feed.frames = fed->captured ? &fed->captured->frames : NULL;
        session->consumer.sample(session->consumer.context, &record, sample);
        session->feed.frames = NULL;
        if (fed->captured)
            deep_stacks_end_sample(session->feed.deep);
    } else if (record.type != PERF_RECORD_SAMPLE && side_band_parse(&session->set.events, &record, &parsed)) {
        deliver(session, fed->bytes, &parsed);
    }
    return true;
}

/* Applies the side-band records that have arrived, and returns the time up to which they are complete. */
static uint64_t follow_side_band(struct session *session)
{
    time_meter_poll(&session->meter);
    /* What the first sweep found may depend on records in rings that it had already passed. */
    uint64_t horizon = sweep_side_band(session);
    vector_each(held, &session->held.order)
        horizon = MAX(horizon, held->time);
    if (horizon)
        sweep_side_band(session);
    apply_held(session, session->overflowed_at ? UINT64_MAX : horizon);
    deliver_exit_times(session);
    if (session->overflowed_at)
        session_resynchronise(session);
    return horizon;
}

static void drain(struct session *session, bool reads_all_jit_files)
{
    struct sample_feed *feed = &session->feed;
    struct origin *origin = &session->machine->origin;
    enum feed_urgency urgency = reads_all_jit_files ? FEED_EVERYTHING : FEED_USUAL;
    if (session->has_ended)
        urgency = FEED_FINAL;
    uint64_t heads[feed->ring_count + 1];
    sample_feed_begin(feed, urgency, heads);
    wait_source_take(session->waits);
    uint64_t horizon = follow_side_band(session);
    bool reads_to_end = reads_all_jit_files || session->consumer.names_at_once;
    while (jit_watch_read(&session->jits, origin, reads_all_jit_files)) {
        /* `horizon` is not advanced, since a later sample may be in code that was listed after this read. */
        follow_side_band(session);
        if (!jit_watch_assign(&session->jits, origin) || !reads_to_end)
            break;
    }
    session->consumer.begin_samples(session->consumer.context);
    struct sample_delivery delivery = {.session = session, .applied = horizon};
    for (size_t i = 0; i < feed->ring_count; i++)
        sample_feed_take(feed, i, heads[i], deliver_from_sample_ring, &delivery);
    sample_feed_end(feed, urgency);
    wait_source_deliver(session->waits);
}

void session_drain(struct session *session)
{
    drain(session, false);
}

void session_drain_with_jit_files(struct session *session)
{
    drain(session, true);
}

/* Notes the time from which an overwriting ring that has wrapped around is complete. */
static void note_oldest_sample(struct session *session, struct bytes records)
{
    struct cursor cursor = cursor_over(records, false);
    uint64_t oldest = 0;
    for (struct record record; record_next(&cursor, &record);) {
        const struct event *event =
            record.type == PERF_RECORD_SAMPLE ? events_of_sample(&session->set.events, &record) : NULL;
        oldest = event ? sample_peek_time(event, &record, false) : oldest;
    }
    session->overwritten_until = MAX(session->overwritten_until, oldest);
}

uint64_t session_read_backward(struct session *session, bool only_unread,
                               void (*take)(void *context, const struct record *record,
                                            const struct sample *sample),
                               void *context)
{
    struct ring *rings = session->rings.rings[RING_BACKWARD];
    AUTO_OUTPUT struct output records = {0};
    uint64_t overwritten = 0, count = 0;
    /* One event's interrupt can come while another is writing, so each may have a record in flight. */
    size_t in_flight = 0;
    vector_each(spec, &session->options->events)
        if (rings && spec->attr.write_backward && !session->paused)
            in_flight += ring_bytes_in_flight(&spec->attr, rings->size);
    for (size_t i = 0; rings && i < session->rings.cpu_count; i++) {
        size_t start = records.size;
        uint64_t missing = ring_copy_newest(&rings[i], only_unread, in_flight, &records);
        overwritten += missing;
        if (missing && !only_unread)
            note_oldest_sample(session, (struct bytes){.data = (const uint8_t *)records.data + start,
                                                       .size = records.size - start});
    }
    session_drain(session);
    struct cursor cursor = cursor_over(output_contents(&records), false);
    struct sample sample = {0};
    for (struct record record; record_next(&cursor, &record); count++) {
        struct side_band parsed;
        if (record.type == PERF_RECORD_SAMPLE && parse_sample(session, &record, &sample)) {
            check_aliasing(session, &sample);
            take(context, &record, &sample);
        } else if (only_unread && side_band_parse(&session->set.events, &record, &parsed)) {
            record_tally_add(&session->tally, &session->set.events, &parsed);
        } else if (record.type != PERF_RECORD_SAMPLE) {
            take(context, &record, NULL);
        }
    }
    return records.size ? overwritten * count / records.size : 0;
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
    totals->lost_side_band = session->lost_side_band;
    totals->resynchronisations = session->resynchronisations;
    totals->ran_to_end =
        session->command_has_exited && !session->run.signals.stop && !session->was_paused && !since;
    if (session->command_has_exited && session->target.inherit)
        time_meter_count_survivors(&session->meter, &account);
    return account;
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
    output_free(&session->corrected_sample);
    free(session->side_times);
}
