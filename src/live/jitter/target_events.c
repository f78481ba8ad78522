#include "live/jitter/target_events.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/proc.h"

/*
 * The session's events, in order. MINOR_FAULT_STACK repeats MINOR_FAULT_ENDS with a stack, while it is
 * enabled.
 */
enum { FAULT_BEGINS, MAJOR_FAULT_ENDS, MINOR_FAULT_ENDS, MINOR_FAULT_STACK, FIRST_TRACEPOINT };

/*
 * A program can fault a million times a second, and copying a stack takes as long as a minor fault: about 2
 * us. So only this many minor faults a second get a stack. A burst of more is allowed: it is enough for most
 * programs to start, and fills at most half a ring.
 */
enum { FAULT_STACKS_PER_SECOND = 1000, FAULT_STACKS_IN_BURST = 2000 };
/*
 * The sizes of stack copies, in bytes. The time to copy lengthens the gap, so they are smaller than in
 * `record`. For minor faults, it shrinks until a ring holds FAULTS_IN_RING. These values were chosen by
 * judgement, not measured.
 */
enum {
    STACK_COPY = 16 << 10,
    SMALLEST_FAULT_COPY = 512,
    LARGEST_FAULT_COPY = 4 << 10,
    FAULTS_IN_RING = 4096
};
/* A fault's records take about this many bytes besides the copy of the stack. */
enum { FAULT_RECORDS = 320 };
/*
 * Names and mappings are kept for this long after a task's exit, for the records that are still in the rings.
 */
#define EXITED_TASK_TIME SECOND

/* A copy of 0 bytes means no stack. */
static bool add_event(struct sampling_options *options, const char *name, uint32_t copy, struct error *error)
{
    if (!event_specs_parse(name, &options->events, error))
        return false;
    struct event_spec *spec = vector_last(&options->events);
    spec->attr.sample_period = 1;
    /* The kernel's part of the stack would mostly be the handler's own. */
    spec->attr.exclude_callchain_kernel = true;
    if (!copy)
        spec->call_graph = text_copy("none");
    else if (!options->stacks_chosen)
        spec->call_graph = text_format("dwarf,%u", copy);
    return true;
}

static uint32_t fault_copy_size(void)
{
    AUTO_VECTOR int_vector cpus = {0};
    proc_online_cpus(&cpus);
    size_t fitting = ring_budget() / MAX(cpus.count, 1) / FAULTS_IN_RING / 8 * 8;
    return (uint32_t)MIN(MAX(fitting, SMALLEST_FAULT_COPY), LARGEST_FAULT_COPY);
}

bool target_events_choose(const struct probe_set *probes, struct sampling_options *options,
                          struct error *error)
{
    options->sample_cpu = options->has_clock = true;
    options->clock = CLOCK_MONOTONIC;
    if (!add_event(options, "page-faults", 0, error) ||
        !add_event(options, "major-faults", STACK_COPY, error) ||
        !add_event(options, "minor-faults", 0, error) ||
        !add_event(options, "minor-faults", fault_copy_size(), error))
        return false;
    /* In the side-band ring, each switch would wake perfglass, with an interrupt on the thread's CPU. */
    options->events.items[FAULT_BEGINS].attr.context_switch = true;
    for (size_t i = 0; i < probes->names.count; i++) {
        struct probe_use use = probe_set_use(probes, i);
        if (!add_event(options, probes->names.items[i], use.begins_gap ? STACK_COPY : 0, error))
            return false;
        vector_last(&options->events)->filter = use.filter ? text_copy(use.filter) : NULL;
    }
    return true;
}

void target_events_push(struct target_events *events, struct thread_event event)
{
    const char *name = tasks_find(&events->session->machine->tasks, event.pid, event.tid, event.time).name;
    event.name = name ? strings_add(&events->probes->jitter->names, name) : NULL;
    vector_push(events->pending, event);
}

/* Returns whether a record is to be used. */
static bool note_record(struct target_events *events, uint64_t time, int32_t cpu)
{
    if (time < events->start || cpu < 0 || cpu >= MOST_JITTER_CPUS)
        return false;
    vector_extend(&events->newest, (size_t)cpu + 1);
    events->newest.items[cpu] = time;
    return true;
}

static void take_loss(struct target_events *events, const struct side_band *record)
{
    events->lost += record->lost;
    /* The loss began after the CPU's previous record. */
    if ((size_t)record->cpu < events->newest.count)
        vector_push(events->pending, (struct thread_event){.time = events->newest.items[record->cpu] + 1,
                                                           .type = RECORDS_LOST});
    vector_push(events->pending, (struct thread_event){.time = record->time - 1, .type = RECORDS_LOST});
}

static void take_other(void *context, struct bytes bytes, const struct side_band *record)
{
    struct target_events *events = context;
    struct thread_event event = {.time = record->time,
                                 .type = THREAD_EXITS,
                                 .pid = record->pid,
                                 .tid = record->tid,
                                 .cpu = (uint32_t)record->cpu};
    if (record->type == PERF_RECORD_LOST)
        take_loss(events, record);
    if (record->type == PERF_RECORD_EXIT && record->time >= events->start)
        target_events_push(events, event);
    if (record->type != PERF_RECORD_SWITCH || !note_record(events, record->time, record->cpu))
        return;
    struct context_switch change = context_switch_from_record(record);
    if (change.is_switch_out) {
        event.type = change.is_preemption ? THREAD_PREEMPTED : THREAD_SLEEPS;
    } else {
        event.type = THREAD_SWITCHED_IN;
        map_put(&events->switched, (uint32_t)event.tid, 0)->value = 1;
    }
    target_events_push(events, event);
}

static void enable_fault_stacks(struct target_events *events, bool enabled)
{
    events->skips_callers = !enabled;
    events->has_skipped_callers = true;
    descriptors_enable(&events->session->set.descriptors.items[MINOR_FAULT_STACK], enabled);
}

static void decode_fault(struct target_events *events, uint32_t index, struct thread_event *event)
{
    if (index == FAULT_BEGINS) {
        event->type = THREAD_FAULT_BEGIN;
    } else if (index == MINOR_FAULT_STACK) {
        event->type = THREAD_FAULT_STACK;
        events->faults_with_callers++;
        if (--events->fault_stacks < 0 && !events->skips_callers)
            enable_fault_stacks(events, false);
    } else {
        event->type = THREAD_FAULT_END;
        events->minor_faults += index == MINOR_FAULT_ENDS;
        event->mark.cause = jitter_cause(events->probes->jitter, CAUSE_FAULT, EVIDENCE_TRACED,
                                         index == MAJOR_FAULT_ENDS ? "major page fault" : "minor page fault");
    }
}

static bool decode_tracepoint(struct target_events *events, const struct sample *sample,
                              struct thread_event *event)
{
    if (!probe_set_decode(events->probes, sample->raw, &event->mark))
        return false;
    events->shares_numbers |= probe_running_task(sample->raw) == sample->tid;
    event->type = event->mark.type == MARK_TASK ? THREAD_PREEMPTED : THREAD_HANDLER;
    event->next_is_idle = event->mark.type == MARK_TASK && !event->mark.tid;
    event->mark.tid = events->shares_numbers ? event->mark.tid : 0;
    return true;
}

static void take_sample(void *context, const struct record *record, const struct sample *sample)
{
    struct target_events *events = context;
    struct thread_event event = {
        .time = sample->time, .pid = sample->pid, .tid = sample->tid, .cpu = (uint32_t)sample->cpu};
    if (!note_record(events, sample->time, sample->cpu))
        return;
    if (sample->event->index < FIRST_TRACEPOINT)
        decode_fault(events, sample->event->index, &event);
    else if (!decode_tracepoint(events, sample, &event))
        return;
    if (event.type != THREAD_FAULT_BEGIN)
        event.stack = target_stacks_add(&events->stacks, sample);
    target_events_push(events, event);
}

static void begin_samples(void *context)
{
    target_stacks_refresh(&((struct target_events *)context)->stacks);
}

void target_events_begin(struct target_events *events)
{
    struct session *session = events->session;
    const struct perf_event_attr *faults = &session->set.events.list.items[MINOR_FAULT_STACK]->attr;
    size_t fitting = session->rings.sample_size / 2 / (faults->sample_stack_user + FAULT_RECORDS);
    events->most_fault_stacks = (double)MIN(fitting, FAULT_STACKS_IN_BURST);
    events->fault_stacks = events->most_fault_stacks;
    target_stacks_init(&events->stacks, session, events->probes->jitter);
    session_begin(session, (struct session_consumer){.context = events,
                                                     .other = take_other,
                                                     .begin_samples = begin_samples,
                                                     .sample = take_sample,
                                                     .names_at_once = true});
    events->start = events->refilled_at = clock_now();
}

void target_events_tend(struct target_events *events, uint64_t horizon)
{
    if (horizon < events->refilled_at + SECOND)
        return;
    double earned = (double)(horizon - events->refilled_at) * FAULT_STACKS_PER_SECOND / SECOND;
    events->fault_stacks = MIN(events->fault_stacks + earned, events->most_fault_stacks);
    events->refilled_at = horizon;
    if (events->skips_callers && events->fault_stacks > 0 && !events->session->has_ended)
        enable_fault_stacks(events, true);
    target_stacks_prune(&events->stacks, horizon - EXITED_TASK_TIME);
}

void target_events_free(struct target_events *events)
{
    target_stacks_free(&events->stacks);
    map_free(&events->switched);
    vector_free(&events->newest);
}
