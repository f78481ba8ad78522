#include "live/locks/lock_source.h"

#include "live/session/session.h"

void lock_source_open(struct lock_source *source, struct session *session, struct perf_event_attr attr)
{
    if (!session->options->traces_locks)
        return;
    attr.context_switch = false;
    attr.exclude_kernel = true;
    *source = (struct lock_source){.session = session,
                                   .event = session_add_event(session, &attr, LOCK_FACT_EVENT_NAME),
                                   .tracer = lock_tracer_start(&session->target, session->options->clock)};
}

void lock_source_see_wait(void *context, int32_t pid, uint64_t return_address, const struct caught_wait *wait)
{
    const struct lock_source *source = context;
    /* Where only the kernel function is known, any futex may be a lock. */
    if (source->tracer &&
        (return_address ? wait->futex_address && futex_may_be_lock(wait) : wait->kind == WAIT_FUTEX))
        lock_tracer_notice(source->tracer,
                           (struct lock_notice){.pid = pid, .return_address = return_address});
}

void lock_source_observe(struct lock_source *source, bool observes)
{
    if (source->tracer)
        lock_tracer_pause(source->tracer, !observes);
}

void lock_source_take(struct lock_source *source)
{
    if (source->tracer)
        lock_tracer_take(source->tracer, &source->batch);
}

void lock_source_end_file(struct lock_source *source)
{
    if (source->tracer)
        lock_tracer_take_and_begin(source->tracer, &source->batch);
}

static void deliver_event(struct lock_source *source, const struct lock_event *event)
{
    struct session *session = source->session;
    source->raw.size = source->record.size = 0;
    wait_fact_write(&source->raw, &event->fact);
    struct sample sample = {.event = source->event,
                            .cpu_mode = PERF_RECORD_MISC_USER,
                            .ip = event->instruction_pointer,
                            .pid = event->pid,
                            .tid = event->tid,
                            .time = event->time,
                            .raw = output_contents(&source->raw)};
    wait_sample_write(&source->record, &sample);
    struct record record = record_at(output_contents(&source->record).data, false);
    sample_parse(&session->set.events, &record, &sample);
    sample.user_registers = event->registers;
    sample.stack = event->stack;
    session->consumer.wait(session->consumer.context, &record, &sample);
}

void lock_source_deliver(struct lock_source *source)
{
    vector_each(event, &source->batch.events)
        deliver_event(source, event);
    lock_batch_free(&source->batch);
}

void lock_source_free(struct lock_source *source)
{
    lock_tracer_free(source->tracer);
    lock_batch_free(&source->batch);
    output_free(&source->raw);
    output_free(&source->record);
}
