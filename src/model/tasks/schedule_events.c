#include "model/tasks/schedule_events.h"

#include "base/text.h"
#include "format/ftrace_text.h"
#include "model/health/time_balance.h"

/*
 * Bits of sched_switch's prev_state. A preempted task has only a bit above ANY_WAIT, whose position depends
 * on the kernel's version. Before Linux 4.14, an idle kernel thread is UNINTERRUPTIBLE with OLD_NO_LOAD.
 */
enum { UNINTERRUPTIBLE = 0x2, EXITED = 0x30, ANY_WAIT = 0xff, OLD_NO_LOAD = 0x400 };

/* perf may append modifiers or terms to a name, as in "sched:sched_switch/period=1/". */
static bool names_tracepoint(const char *name, const char *wanted)
{
    const char *rest = text_after(name, wanted);
    return rest && (!*rest || *rest == ':' || *rest == '/');
}

static enum schedule_role role_of_tracepoint(const char *name)
{
    if (names_tracepoint(name, "sched:sched_switch"))
        return ROLE_TRACED_SWITCH;
    if (text_after(name, "sched:sched_waking") || text_after(name, "sched:sched_wakeup"))
        return ROLE_WAKE_UP;
    if (names_tracepoint(name, "sched:sched_stat_runtime"))
        return ROLE_RUNTIME;
    return text_after(name, "sched:") ? ROLE_OTHER_SCHEDULER : ROLE_OTHER;
}

static enum schedule_role role_of(const struct event *event, const struct tracepoints *tracepoints)
{
    const struct perf_event_attr *attr = &event->attr;
    if (event_is_wait(event))
        return ROLE_WAIT;
    if (event_is_wait_fact(event))
        return ROLE_FACT;
    if (event->is_off_cpu)
        return ROLE_OFF_CPU;
    if (attr->type == PERF_TYPE_TRACEPOINT) {
        const char *described = tracepoints ? tracepoints_name(tracepoints, attr->config) : NULL;
        return role_of_tracepoint(described ?: event->name);
    }
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
        return ROLE_SWITCH_SAMPLE;
    return event_samples_by_time(attr) ? ROLE_CPU_TIME : ROLE_OTHER;
}

static struct schedule_source source_of(const struct event *event, struct tracepoints *tracepoints)
{
    struct schedule_source source = {.role = role_of(event, tracepoints)};
    uint64_t id = event->attr.config;
    if (!tracepoints || !(event->attr.sample_type & PERF_SAMPLE_RAW))
        return source;
    if (source.role == ROLE_TRACED_SWITCH) {
        source.own_tid = tracepoints_field(tracepoints, id, "prev_pid");
        source.other_tid = sched_switch_layout_find(tracepoints, id).next_tid;
        source.state = tracepoints_field(tracepoints, id, "prev_state");
    } else if (source.role == ROLE_WAKE_UP || source.role == ROLE_RUNTIME) {
        source.other_tid = tracepoints_field(tracepoints, id, "pid");
        source.flags = tracepoints_field(tracepoints, id, "common_flags");
    }
    return source;
}

/* With PERF_SAMPLE_PERIOD, a tracepoint gives a sample each time that it fires, whatever its period. */
static bool samples_every_hit(const struct perf_event_attr *attr)
{
    return !attr->freq && (attr->sample_period == 1 || attr->sample_type & PERF_SAMPLE_PERIOD);
}

void schedule_decoder_init(struct schedule_decoder *decoder, const struct events *events,
                           struct tracepoints *tracepoints)
{
    const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    *decoder = (struct schedule_decoder){.swapped = events->swapped};
    vector_each(each, &events->list) {
        const struct perf_event_attr *attr = &(*each)->attr;
        enum schedule_role role = vector_push(&decoder->sources, source_of(*each, tracepoints))->role;
        decoder->has_role[role] = true;
        if ((attr->sample_type & needed) != needed)
            continue;
        bool gives_records = attr->context_switch && attr->sample_id_all;
        bool traces = role == ROLE_TRACED_SWITCH && samples_every_hit(attr);
        decoder->has_switch_records |= gives_records;
        decoder->traces_every_switch |= traces;
        decoder->follows_children |= (gives_records || traces) && attr->inherit;
        decoder->begins_at_exec |= (gives_records || traces) && attr->enable_on_exec;
    }
}

void schedule_decoder_free(struct schedule_decoder *decoder)
{
    vector_free(&decoder->sources);
}

bool schedule_decode_wait(const struct sample *sample, struct caught_wait *wait)
{
    return caught_wait_read(sample->raw, wait);
}

bool schedule_decode_fact(const struct sample *sample, struct wait_fact *fact)
{
    return wait_fact_read(sample->raw, fact);
}

static int32_t tid_in(const struct schedule_decoder *decoder, struct tracepoint_field field,
                      const struct sample *sample)
{
    return field.size ? (int32_t)tracepoint_number(field, sample->raw, decoder->swapped) : NO_TASK;
}

static void decode_traced_switch(const struct schedule_decoder *decoder, const struct schedule_source *source,
                                 const struct sample *sample, struct schedule_event *event)
{
    int64_t state = tracepoint_number(source->state, sample->raw, decoder->swapped);
    event->kind = SCHEDULE_TRACED_SWITCH;
    event->value = (uint32_t)(source->own_tid.size ? tid_in(decoder, source->own_tid, sample) : sample->tid);
    event->other_tid = tid_in(decoder, source->other_tid, sample);
    event->has_kernel_ids = true;
    event->state = state & ANY_WAIT || !source->state.size ? STATE_BLOCKED : STATE_RUNNABLE;
    event->is_uninterruptible = (state & (UNINTERRUPTIBLE | OLD_NO_LOAD)) == UNINTERRUPTIBLE;
    event->is_last = state & EXITED;
}

static void decode_fact(const struct wait_fact *fact, struct schedule_event *event)
{
    switch (fact->type) {
    case FACT_BEGIN:
        event->kind = SCHEDULE_BEGIN;
        break;
    case FACT_END:
        event->kind = SCHEDULE_END;
        break;
    case FACT_STATE:
        event->kind = SCHEDULE_STATE;
        event->value = fact->state;
        break;
    case FACT_RUN_DELAY:
        event->kind = SCHEDULE_RUN_DELAY;
        event->value = fact->run_delay + 1;
        break;
    case FACT_WAKE_UP:
        event->kind = SCHEDULE_WAKE_UP;
        event->other_tid = event->tid;
        event->pid = fact->waker.pid;
        event->tid = fact->waker.tid;
        event->in_interrupt = !fact->waker.tid;
        break;
    case FACT_LOST:
        event->kind = SCHEDULE_LOST;
        event->value = fact->lost.since;
        break;
    default:
        break;
    }
}

static struct schedule_event decode_sample(const struct schedule_decoder *decoder,
                                           const struct sample *sample)
{
    struct schedule_event event = {
        .time = sample->time, .pid = sample->pid, .tid = sample->tid, .cpu = sample->cpu};
    if (sample->event->index >= decoder->sources.count)
        return event;
    const struct schedule_source *source = &decoder->sources.items[sample->event->index];
    struct caught_wait wait;
    struct wait_fact fact;
    switch (source->role) {
    case ROLE_OTHER:
    case ROLE_CPU_TIME:
        /* Samples of a dummy event are synthesised by a recorder, at any time. */
        event.kind = attr_is_dummy(&sample->event->attr) ? SCHEDULE_NOTHING : SCHEDULE_ON_CPU;
        break;
    case ROLE_TRACED_SWITCH:
        decode_traced_switch(decoder, source, sample, &event);
        break;
    case ROLE_WAKE_UP:
        event.kind = SCHEDULE_WAKE_UP;
        event.other_tid = tid_in(decoder, source->other_tid, sample);
        event.has_kernel_ids = true;
        event.in_interrupt =
            tracepoint_number(source->flags, sample->raw, decoder->swapped) & FTRACE_IN_INTERRUPT;
        break;
    case ROLE_RUNTIME:
        if (tid_in(decoder, source->other_tid, sample) == sample->tid)
            event.kind = SCHEDULE_ON_CPU;
        break;
    case ROLE_WAIT:
        if (schedule_decode_wait(sample, &wait)) {
            event.kind = SCHEDULE_CAUGHT;
            event.value = wait.run_delay_plus_one;
        }
        break;
    case ROLE_FACT:
        if (schedule_decode_fact(sample, &fact))
            decode_fact(&fact, &event);
        break;
    default:
        break;
    }
    return event;
}

struct schedule_event schedule_decode(const struct schedule_decoder *decoder,
                                      const struct typed_record *record)
{
    if (record->kind == KIND_SAMPLE)
        return decode_sample(decoder, &record->sample);
    const struct side_band *side_band = &record->side_band;
    struct schedule_event event = {
        .time = side_band->time, .pid = side_band->pid, .tid = side_band->tid, .cpu = side_band->cpu};
    if (record->kind == KIND_SWITCH) {
        event.kind = record->context_switch.is_switch_out ? SCHEDULE_SWITCH_OUT : SCHEDULE_SWITCH_IN;
        event.state = record->context_switch.is_preemption ? STATE_RUNNABLE : STATE_BLOCKED;
    } else if (record->kind != KIND_SIDE_BAND || !side_band->time) {
        /* The records that a recorder synthesises for tasks that already ran have no time. */
        event.kind = SCHEDULE_NOTHING;
    } else if (side_band->type == PERF_RECORD_FORK) {
        bool is_made_up = side_band->misc & PERF_RECORD_MISC_FORK_EXEC;
        event.kind = decoder->follows_children && !is_made_up ? SCHEDULE_FORK : SCHEDULE_NOTHING;
    } else if (side_band->type == PERF_RECORD_COMM) {
        event.kind = side_band->misc & PERF_RECORD_MISC_COMM_EXEC ? SCHEDULE_EXEC : SCHEDULE_RENAME;
    } else if (side_band->type == PERF_RECORD_EXIT) {
        event.kind = SCHEDULE_EXIT;
    }
    return event;
}
