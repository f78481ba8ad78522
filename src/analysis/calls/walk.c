#include "analysis/calls/walk.h"

#include "base/text.h"

#include <fnmatch.h>

struct thread_stack {
    VECTOR(struct call) calls;
    size_t too_deep;          /* open calls that were not pushed */
    const char *checked_comm; /* the comm for which `is_wanted` was decided */
    bool is_wanted;
    int16_t cpu;
};

struct walk {
    const struct call_source *source;
    const struct call_selection *selection;
    const struct call_visitor *visitor;
    VECTOR(struct thread_stack) stacks;
    struct name_matcher roots;
    struct call blank; /* the initial value of each call */
    uint64_t serial;
    bool selects_all;
    bool saw_call, saw_duration;
};

static bool is_listed(const int_vector *numbers, int number)
{
    return !numbers->count || int_vector_has(numbers, number);
}

bool selection_has_cpu(const struct call_selection *selection, int cpu)
{
    return is_listed(&selection->cpus, cpu);
}

bool name_matches(struct name_matcher *matcher, const struct call_source *source, uint32_t name)
{
    enum { UNCHECKED, MATCHES, DIFFERS };
    vector_extend(&matcher->verdicts, (size_t)name + 1);
    uint8_t *verdict = &matcher->verdicts.items[name];
    if (*verdict == UNCHECKED) {
        const char *text = source->names.items[name].text;
        *verdict = DIFFERS;
        vector_each(glob, matcher->globs)
            if (text_equal(*glob, text) || fnmatch(*glob, text, 0) == 0)
                *verdict = MATCHES;
    }
    return *verdict == MATCHES;
}

/* The function_graph tracer prints only the first seven characters of a task's name. */
static bool has_comm(const text_list *comms, const char *comm)
{
    enum { SHORTENED = 7 };
    vector_each(wanted, comms)
        if (comm && (text_equal(*wanted, comm) || (strlen(comm) == SHORTENED && text_after(*wanted, comm))))
            return true;
    return !comms->count;
}

static bool wants_thread(const struct walk *walk, struct thread_stack *stack, uint32_t thread)
{
    const struct call_thread *known = &walk->source->threads.items[thread];
    if (stack->checked_comm != (known->comm ?: "")) {
        stack->checked_comm = known->comm ?: "";
        stack->is_wanted =
            is_listed(&walk->selection->tids, known->tid) && has_comm(&walk->selection->comms, known->comm);
    }
    return stack->is_wanted;
}

static bool is_within_max_depth(const struct walk *walk, const struct call *around)
{
    return !walk->selection->max_depth || around->level < walk->selection->max_depth;
}

static void apply_selection(struct walk *walk, struct thread_stack *stack, struct call *call)
{
    const struct call *around = call - 1;
    bool is_removed = walk->selection->no_interrupts && call->context;
    call->in_scope =
        !is_removed &&
        (around->in_scope || (!call->interrupt && name_matches(&walk->roots, walk->source, call->name)));
    call->selected =
        call->in_scope && is_within_max_depth(walk, around) && wants_thread(walk, stack, call->thread);
    call->level = around->level + (call->in_scope && !call->interrupt);
}

ALWAYS_INLINE struct thread_stack *stack_of(struct walk *walk, uint32_t thread)
{
    if (UNLIKELY(thread >= walk->stacks.count))
        vector_extend(&walk->stacks, (size_t)thread + 1);
    struct thread_stack *stack = &walk->stacks.items[thread];
    if (UNLIKELY(!stack->calls.count))
        vector_push(&stack->calls, (struct call){.thread = thread,
                                                 .is_thread = true,
                                                 .in_scope = !walk->selection->functions.count});
    return stack;
}

ALWAYS_INLINE void begin(struct walk *walk, struct thread_stack *stack, const struct call_event *event,
                         enum interrupt_kind interrupt, bool lacks_start)
{
    vector_reserve(&stack->calls, stack->calls.count + 1);
    struct call *call = &stack->calls.items[stack->calls.count++];
    /* Copying is several times faster than the `rep stos` with which the compiler would clear the struct. */
    *call = walk->blank;
    call->start = lacks_start ? NO_TIME : event->time;
    call->serial = ++walk->serial;
    call->name = event->name;
    call->thread = event->thread;
    call->cpu = event->cpu;
    call->level = call[-1].level + !interrupt;
    call->interrupt = interrupt;
    call->context = interrupt ?: call[-1].context;
    call->lacks_start = lacks_start;
    if (!walk->selects_all)
        apply_selection(walk, stack, call);
    if (call->selected && walk->visitor->begin)
        walk->visitor->begin(walk->visitor->context, call, event);
}

/* The parts can exceed the total where the text has dropped digits or events were lost. Trust the total. */
static void trim_parts(struct call_times *times)
{
    times->interrupts = MIN(times->interrupts, times->total);
    times->sleep = MIN(times->sleep, times->total - times->interrupts);
    times->children = times->total - times->interrupts - times->sleep;
}

ALWAYS_INLINE void divide_time(struct call *call, const struct call_event *event)
{
    struct call_times *times = &call->times;
    uint64_t duration = event->duration, inside = times->children + times->interrupts + times->sleep;
    if (UNLIKELY(duration == NO_TIME) && event->kind != CALL_LEAF && event->time != NO_TIME &&
        call->start != NO_TIME)
        duration = subtract_saturating(event->time, call->start);
    call->is_timed = duration != NO_TIME;
    times->total = !call->is_timed || (call->interrupt && duration < inside) ? inside : duration;
    if (UNLIKELY(inside > times->total))
        trim_parts(times);
    uint64_t own = subtract_saturating(times->total, inside);
    call->own_sleep = event->slept ? own : MIN(call->own_sleep, own);
    times->sleep += call->own_sleep;
    times->self = own - call->own_sleep;
}

ALWAYS_INLINE void end(struct walk *walk, struct thread_stack *stack, const struct call_event *event)
{
    struct call *call = &stack->calls.items[--stack->calls.count];
    struct call_times *around = &call[-1].times;
    call->name = event->name ?: call->name;
    call->lacks_end = event->truncated;
    divide_time(call, event);
    if (UNLIKELY(call->interrupt)) {
        /* Nothing inside it had a duration, and no time passed between its timestamps. */
        call->is_timed &= call->times.total != 0;
        around->interrupts += call->times.total;
    } else {
        around->children += call->times.self + call->times.children;
        around->interrupts += call->times.interrupts;
        around->sleep += call->times.sleep;
    }
    if (call->selected && walk->visitor->end)
        walk->visitor->end(walk->visitor->context, call, event);
}

/* Ends the innermost calls, whose exits are not in the trace, until `count` are left. */
static void end_calls_above(struct walk *walk, struct thread_stack *stack, size_t count)
{
    stack->too_deep = 0;
    while (stack->calls.count > count) {
        const struct call *call = vector_last(&stack->calls);
        end(walk, stack,
            &(struct call_event){.time = NO_TIME,
                                 .duration = NO_TIME,
                                 .thread = call->thread,
                                 .cpu = stack->cpu,
                                 .kind = call->interrupt ? CALL_INTERRUPT_END : CALL_EXIT,
                                 .truncated = true});
    }
}

static void end_interrupt(struct walk *walk, struct thread_stack *stack, const struct call_event *event)
{
    if (!vector_last(&stack->calls)->context)
        return;
    size_t count = stack->calls.count;
    while (!stack->calls.items[count - 1].interrupt)
        count--;
    end_calls_above(walk, stack, count);
    end(walk, stack, event);
}

static void remark(struct walk *walk, struct thread_stack *stack, const struct call_event *event)
{
    struct call *inside = vector_last(&stack->calls);
    if (event->kind == CALL_SLEEP && event->duration != NO_TIME)
        inside->own_sleep += event->duration;
    if (event->kind == CALL_GAP && event->truncated)
        end_calls_above(walk, stack, 1);
    inside = vector_last(&stack->calls);
    bool is_shown = event->kind == CALL_GAP || (inside->in_scope && is_within_max_depth(walk, inside) &&
                                                wants_thread(walk, stack, event->thread));
    if (is_shown && walk->visitor->remark)
        walk->visitor->remark(walk->visitor->context, inside, event);
}

ALWAYS_INLINE void follow(struct walk *walk, const struct call_event *event)
{
    struct thread_stack *stack = stack_of(walk, event->thread);
    stack->cpu = event->cpu;
    if (event->kind == CALL_LEAF) {
        begin(walk, stack, event, INTERRUPT_NONE, false);
        end(walk, stack, event);
    } else if (event->kind == CALL_ENTER) {
        if (LIKELY(stack->calls.count < DEEPEST_CALL))
            begin(walk, stack, event, INTERRUPT_NONE, event->truncated);
        else
            stack->too_deep++;
    } else if (event->kind == CALL_EXIT && UNLIKELY(stack->too_deep)) {
        stack->too_deep--;
    } else if (event->kind == CALL_EXIT) {
        if (UNLIKELY(stack->calls.count == 1 || vector_last(&stack->calls)->interrupt))
            begin(walk, stack, event, INTERRUPT_NONE, true);
        end(walk, stack, event);
    } else if (event->kind == CALL_INTERRUPT_BEGIN) {
        if (stack->calls.count < 2 * DEEPEST_CALL)
            begin(walk, stack, event, event->interrupt ?: INTERRUPT_HARD, event->truncated);
    } else if (event->kind == CALL_INTERRUPT_END) {
        end_interrupt(walk, stack, event);
    } else {
        remark(walk, stack, event);
    }
}

/* Notes whether the input has calls and durations at all, whatever is selected. */
static void look_for_duration(struct walk *walk, const struct call_event *events, size_t count)
{
    for (const struct call_event *event = events; !walk->saw_duration && event < events + count; event++) {
        bool is_exit = event->kind == CALL_EXIT && !event->truncated;
        bool is_ending = is_exit || event->kind == CALL_LEAF;
        walk->saw_call |= is_ending || (event->kind == CALL_ENTER && !event->truncated);
        walk->saw_duration = (is_ending && event->duration != NO_TIME) || (is_exit && event->time != NO_TIME);
    }
}

static bool take(void *context, const struct call_event *events, size_t count)
{
    struct walk *walk = context;
    look_for_duration(walk, events, count);
    for (size_t i = 0; i < count; i++)
        if (events[i].kind != CALL_NOTHING)
            follow(walk, &events[i]);
    return !walk->visitor->stop || !*walk->visitor->stop;
}

static struct walk walk_of(const struct call_source *source, const struct call_selection *selection,
                           const struct call_visitor *visitor)
{
    return (struct walk){.source = source,
                         .selection = selection,
                         .visitor = visitor,
                         .roots.globs = &selection->functions,
                         .blank = {.selected = true, .in_scope = true},
                         .selects_all = !selection->functions.count && !selection->comms.count &&
                                        !selection->tids.count && !selection->max_depth &&
                                        !selection->no_interrupts};
}

static void finish(struct walk *walk)
{
    vector_each(stack, &walk->stacks) {
        end_calls_above(walk, stack, 1);
        vector_free(&stack->calls);
    }
    vector_free(&walk->stacks);
    vector_free(&walk->roots.verdicts);
}

void calls_walk(struct call_source *source, const struct call_selection *selection,
                const struct call_visitor *visitor)
{
    struct walk walk = walk_of(source, selection, visitor);
    call_source_run(
        source, &(struct call_consumer){.take = take, .context = &walk, .wants_text = visitor->wants_text});
    source->account.has_calls = walk.saw_call;
    source->account.has_durations = walk.saw_duration;
    finish(&walk);
}

void calls_walk_events(const struct call_source *source, const struct call_event *events, size_t count,
                       const struct call_selection *selection, const struct call_visitor *visitor)
{
    struct walk walk = walk_of(source, selection, visitor);
    take(&walk, events, count);
    finish(&walk);
}
