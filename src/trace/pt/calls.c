#include "trace/pt/calls.h"

#include "base/sort.h"
#include "base/text.h"
#include "trace/pt/stacks.h"

enum { EVENTS_AT_ONCE = 4096 };

struct pt_calls {
    struct call_source source;
    struct pt_trace *trace;
    u32_vector names; /* by function id */
};

/* A frame's `user` is the kind of interrupt that began with it. */
struct translation {
    struct pt_calls *calls;
    const struct call_consumer *consumer;
    VECTOR(struct call_event) events;
    uint32_t thread;
    bool stopped;
};

static struct call_event *add_event(struct translation *translation, const struct pt_thread *thread,
                                    enum call_event_kind kind)
{
    return vector_push(&translation->events, (struct call_event){.time = thread->time ?: NO_TIME,
                                                                 .duration = NO_TIME,
                                                                 .thread = translation->thread,
                                                                 .cpu = (int16_t)thread->cpu,
                                                                 .kind = kind});
}

static void deliver(struct translation *translation)
{
    const struct call_consumer *consumer = translation->consumer;
    if (!translation->stopped && translation->events.count)
        translation->stopped =
            !consumer->take(consumer->context, translation->events.items, translation->events.count);
    translation->events.count = 0;
}

static uint32_t name_of(struct pt_calls *calls, const struct pt_frame *frame)
{
    if (!frame->block) {
        const char *name = "[not traced]";
        if (frame->entered_by == BRANCH_INTERRUPT)
            name = "[interrupt]";
        else if (frame->entered_by == BRANCH_SYSCALL)
            name = "[syscall]";
        return call_source_name(&calls->source, name, strlen(name));
    }
    const struct function *function = frame->block->function;
    vector_extend(&calls->names, function->id + 1);
    uint32_t *name = &calls->names.items[function->id];
    return *name = *name ?: call_source_name(&calls->source, function->name, strlen(function->name));
}

/*
 * A fault and an interrupt look the same in a trace. If the kernel is traced, the handler's name
 * distinguishes them.
 */
static enum interrupt_kind interrupt_of(const struct pt_frame *frame)
{
    const char *name = frame->block ? frame->block->function->name : "";
    if (frame->entered_by == BRANCH_INTERRUPT && strstr(name, "nmi"))
        return INTERRUPT_NMI;
    if (frame->entered_by == BRANCH_INTERRUPT)
        return pt_is_exception_handler(name) ? INTERRUPT_NONE : INTERRUPT_HARD;
    bool is_soft = frame->block && object_is_kernel(frame->block->location.object) &&
                   (text_equal(name, "handle_softirqs") || text_equal(name, "__do_softirq"));
    return is_soft ? INTERRUPT_SOFT : INTERRUPT_NONE;
}

static void enter(void *context, struct pt_thread *thread)
{
    struct translation *translation = context;
    struct pt_frame *frame = vector_last(&thread->frames);
    uint32_t name = name_of(translation->calls, frame);
    if (!thread->in_tail_call && (frame->user = interrupt_of(frame))) {
        struct call_event *begin = add_event(translation, thread, CALL_INTERRUPT_BEGIN);
        begin->name = name;
        begin->interrupt = (uint8_t)frame->user;
    }
    if (frame->block || !frame->user) {
        struct call_event *call = add_event(translation, thread, CALL_ENTER);
        call->name = name;
        call->truncated = frame->partial;
    }
}

static void leave(void *context, struct pt_thread *thread, bool seen)
{
    struct translation *translation = context;
    const struct pt_frame *frame = vector_last(&thread->frames);
    translation->thread = call_source_thread(&translation->calls->source, thread->tid, thread->cpu);
    if (frame->block || !frame->user)
        add_event(translation, thread, CALL_EXIT)->truncated = !seen;
    if (frame->user && !thread->in_tail_call)
        add_event(translation, thread, CALL_INTERRUPT_END)->truncated = !seen;
}

static void add_remark(struct translation *translation, const struct pt_thread *thread,
                       const struct pt_event *event)
{
    AUTO_FREE char *text = event->kind == PT_ERROR
                               ? text_copy(pt_error_text(event->to))
                               : text_format("ptwrite: %#llx", (unsigned long long)event->to);
    struct call_event *remark =
        add_event(translation, thread, event->kind == PT_ERROR ? CALL_GAP : CALL_NOTE);
    remark->time = event->time ?: NO_TIME;
    remark->text = text;
    deliver(translation);
}

static void select_thread(struct translation *translation, const struct pt_slice *slice)
{
    struct pt_calls *calls = translation->calls;
    translation->thread = call_source_thread(&calls->source, slice->tid, slice->cpu);
    if (slice->first->kind != PT_TASK)
        return;
    const char *comm = tasks_find(&calls->trace->recording->machine->tasks, slice->pid, slice->tid,
                                  pt_trace_order_time(calls->trace, slice->first->time))
                           .name;
    if (comm)
        call_source_name_thread(&calls->source, translation->thread, comm, strlen(comm));
}

/* Where the kernel is traced, a thread that comes back to a CPU has slept since its last instruction. */
static void add_sleep(struct translation *translation, const struct pt_thread *thread,
                      const struct pt_slice *slice)
{
    const struct pt_queue *queue = &translation->calls->trace->queues.items[slice->queue];
    const struct pt_switch *last =
        slice->first->kind == PT_TASK ? vector_floor(&queue->switches, time, slice->first->time) : NULL;
    const struct pt_block *top = thread->frames.count ? vector_last(&thread->frames)->block : NULL;
    if (last && last->time > thread->time && top && object_is_kernel(top->location.object))
        add_event(translation, thread, CALL_SLEEP)->duration = last->time - thread->time;
}

static void translate(struct translation *translation, struct pt_stacks *stacks, const struct pt_slice *slice)
{
    struct pt_thread *thread = pt_stacks_thread(stacks, translation->calls->trace, slice);
    select_thread(translation, slice);
    add_sleep(translation, thread, slice);
    for (const struct pt_event *event = slice->first; event < slice->end; event++) {
        pt_stacks_locate(stacks, thread, event);
        pt_stacks_follow(stacks, thread, event);
        if (event->kind == PT_ERROR || event->kind == PT_WRITE)
            add_remark(translation, thread, event);
        if (translation->events.count >= EVENTS_AT_ONCE)
            deliver(translation);
    }
    translation->calls->source.account.events += (uint64_t)(slice->end - slice->first);
}

static void account(struct pt_calls *calls, const struct pt_reader *reader)
{
    struct health_facts facts = recording_facts(calls->trace->recording, &(struct sample_tally){0});
    CLEANUP(health_free) struct health health = health_assess(&facts);
    pt_reader_add_notes(reader, &health);
    calls->source.account.damaged = !health.complete;
    calls->source.account.lost = health.lost;
    vector_each(note, &health.notes)
        call_source_note(&calls->source, "%s", *note);
    if (calls->trace->timing == TIMING_MTC)
        call_source_note(&calls->source, "Times in this trace move in steps of %s.",
                         DURATION(pt_trace_resolution(calls->trace)));
    else if (calls->trace->timing == TIMING_TSC)
        call_source_note(&calls->source,
                         "Times in this trace move only at TSC packets, thousands of instructions apart.");
}

static void run(struct call_source *source, const struct call_consumer *consumer)
{
    struct pt_calls *calls = (struct pt_calls *)source;
    struct translation translation = {.calls = calls, .consumer = consumer};
    CLEANUP(pt_stacks_free)
    struct pt_stacks stacks = {.context = &translation, .on_enter = enter, .on_leave = leave};
    CLEANUP(pt_reader_release)
    struct pt_reader *reader = pt_reader_new(calls->trace, (struct pt_reading){.detail = DETAIL_CALLS});
    for (const pt_slices *slices; !translation.stopped && (slices = pt_reader_next(reader));)
        vector_each(slice, slices)
            translate(&translation, &stacks, slice);
    deliver(&translation);
    vector_free(&translation.events);
    pt_reader_wait(reader);
    account(calls, reader);
}

static void release(struct call_source *source)
{
    struct pt_calls *calls = (struct pt_calls *)source;
    struct recording *recording = calls->trace->recording;
    pt_trace_close(calls->trace);
    recording_close(recording);
    vector_free(&calls->names);
}

struct call_source *pt_calls_open(struct recording *recording, struct error *error)
{
    struct pt_trace *trace = pt_trace_open(recording, error);
    if (!trace) {
        recording_close(recording);
        return NULL;
    }
    struct pt_calls *calls = call_source_new(sizeof *calls);
    calls->source.run = run;
    calls->source.release = release;
    calls->trace = trace;
    return &calls->source;
}
