#include "trace/ftrace/kernel_calls.h"

#include "base/clock.h"
#include "base/output.h"
#include "format/ftrace_text.h"
#include "trace/ftrace/task_stack.h"

#include <stdio.h>

/*
 * After a gap, an exit belongs to an entry if the start times agree within this. The value was chosen by
 * judgement, not measured.
 */
#define START_TOLERANCE (2 * MICROSECOND)

void kernel_calls_begin(struct kernel_calls *calls, struct call_source *source,
                        const struct call_consumer *consumer)
{
    *calls = (struct kernel_calls){.marker.source = source};
    window_open(&calls->marker.window, consumer);
}

static void end_all_stacks(struct kernel_calls *calls)
{
    vector_each(thread, &calls->active) {
        task_restart(calls, &calls->tasks.items[*thread]);
        calls->tasks.items[*thread].is_active = false;
    }
    calls->active.count = 0;
}

/* Prepares the task's stack for its first record, or for its first since a gap. */
static void reenter(struct kernel_calls *calls, struct task_stack *task, const struct kernel_record *record)
{
    uint32_t level = (uint32_t)record->depth + (record->kind == RECORD_EXIT);
    bool is_another_excerpt =
        task->gaps < calls->prose_gap && record->depth >= 0 && level != task->position.level;
    if (is_another_excerpt)
        task_restart(calls, task);
    if (!task->is_active)
        vector_push(&calls->active, record->thread);
    if (!task->is_active || is_another_excerpt || task->follows_gap)
        task_imply(calls, task, 0, FRAME_IMPLIED);
    task->position.was_switched_to &= !task->follows_gap;
    task->last_entry = 0;
    task->needs_reserved_frames = true;
    task->follows_gap = false;
    task->is_active = true;
    task->gaps = calls->gaps;
}

static struct task_stack *task_of(struct kernel_calls *calls, uint32_t thread)
{
    vector_extend(&calls->tasks, (size_t)thread + 1);
    calls->tasks.items[thread].position.thread = thread;
    return &calls->tasks.items[thread];
}

/* Call this when a record is from another task than the CPU's previous record. */
static void switch_task(struct kernel_calls *calls, const struct kernel_record *record)
{
    vector_extend(&calls->running, (size_t)record->cpu + 2);
    uint32_t *running = &calls->running.items[record->cpu + 1];
    struct task_stack *previous = *running ? &calls->tasks.items[*running - 1] : NULL;
    if (previous && record->cpu != NO_CPU && previous->position.cpu == record->cpu && !previous->is_away) {
        previous->is_away = true;
        previous->away_since = record->time;
    }
    *running = record->thread + 1;
    task_of(calls, record->thread)->position.was_switched_to = previous;
}

/* Inside the scheduler, all of the call's own time was sleep, with or without timestamps to say so. */
static void wake(struct kernel_calls *calls, struct task_stack *task, enum kernel_role role, uint64_t time)
{
    const struct open_call *frame = top_of(task);
    bool in_scheduler = role == ROLE_RESUMES || (frame && frame->role == ROLE_SLEEPS);
    task_report_sleep(calls, task, in_scheduler ? NO_TIME : task->away_since, time);
}

static void note_switch(struct kernel_calls *calls, const struct kernel_record *record)
{
    int32_t tid = record->fields.data ? context_switch_from_text(record->fields).next.tid : record->next_tid;
    if (tid < 0)
        return;
    struct task_stack *next = task_of(calls, call_source_thread(calls->marker.source, tid, record->cpu));
    next->position.cpu = record->cpu;
    task_report_sleep(calls, next, next->position.time, record->time);
}

ALWAYS_INLINE struct record_evidence evidence_of(const struct task_stack *task,
                                                 const struct kernel_record *record, enum kernel_role role)
{
    const struct open_call *caller = top_of(task);
    return (struct record_evidence){
        .role = role,
        .name = record->name,
        .flags = record->flags,
        .is_instant = record->kind >= RECORD_FUNCTION,
        .is_dispatched = record->kind != RECORD_TRACEPOINT && caller && caller->role == ROLE_DISPATCH,
        .time = record->time,
        .fields = record->kind == RECORD_TRACEPOINT ? record->fields : (struct bytes){0}};
}

ALWAYS_INLINE void prepare_for_record(struct kernel_calls *calls, struct task_stack *task,
                                      const struct kernel_record *record, enum kernel_role role)
{
    if (marks_concerned(&task->position, role, record->flags & ~FTRACE_HAS_FLAGS)) {
        struct record_evidence evidence = evidence_of(task, record, role);
        marks_before(&calls->marker, &task->position, &evidence);
    }
    task->position.is_fresh = false;
    task->position.time = record->time;
    task->last_entry = 0;
}

ALWAYS_INLINE void place_call(struct kernel_calls *calls, struct task_stack *task,
                              const struct kernel_record *record)
{
    uint32_t level = (uint32_t)record->depth + (record->kind == RECORD_EXIT);
    calls->lacks_depth = record->depth < 0;
    if (UNLIKELY(record->depth < 0)) {
        if (task->position.level >= DEEPEST_CALL - 2 * RESERVED_FRAMES)
            task_restart(calls, task);
        if (task->needs_reserved_frames)
            task_reserve_callers(calls, task);
    } else if (UNLIKELY(level != task->position.level)) {
        task_fit_level(calls, task, level);
    }
}

ALWAYS_INLINE void enter(struct kernel_calls *calls, struct task_stack *task,
                         const struct kernel_record *record, enum kernel_role role)
{
    calls->marker.window.saw_entries = true;
    if (UNLIKELY(role == ROLE_RESUMES) && task->position.level)
        top_of(task)->slept = true;
    prepare_for_record(calls, task, record, role);
    struct call_event *event =
        marker_add(&calls->marker, &task->position, record->kind == RECORD_LEAF ? CALL_LEAF : CALL_ENTER,
                   record->name, record->time);
    if (record->kind != RECORD_LEAF) {
        task->last_entry = calls->marker.window.next - 1;
        push(task, (struct open_call){.start = record->time,
                                      .name = record->name,
                                      .gaps = calls->gaps,
                                      .role = role,
                                      .state = record->kind == RECORD_ENTER ? FRAME_ENTERED : FRAME_UNTIMED});
        return;
    }
    event->duration = record->duration;
    event->slept = role == ROLE_SLEEPS;
    if (UNLIKELY(record->text.size))
        window_set_text(&calls->marker.window, event, record->text);
    task->position.time = add_saturating(record->time, record->duration == NO_TIME ? 0 : record->duration);
    complete(calls, task, false);
}

/* Across a gap, an exit at the right depth may still be that of a later call. */
ALWAYS_INLINE bool exit_fits(const struct kernel_calls *calls, const struct open_call *frame,
                             const struct kernel_record *record)
{
    if (!frame || (record->name && frame->name && record->name != frame->name))
        return false;
    if (LIKELY(frame->gaps == calls->gaps && !calls->cpus_losing) || frame->state != FRAME_ENTERED ||
        frame->start == NO_TIME || record->time == NO_TIME || record->duration == NO_TIME)
        return true;
    return subtract_saturating(subtract_saturating(record->time, record->duration), frame->start) <
           START_TOLERANCE;
}

/* An exit that directly follows its entry makes a leaf, even if other CPUs' lines came between the two. */
ALWAYS_INLINE struct call_event *add_exit(struct kernel_calls *calls, struct task_stack *task,
                                          const struct kernel_record *record)
{
    struct call_event *entry = window_at(&calls->marker.window, task->last_entry);
    task->last_entry = 0;
    if (LIKELY(!entry) || entry->cpu != record->cpu || entry->text || record->duration == NO_TIME)
        return marker_add(&calls->marker, &task->position, CALL_EXIT, record->name, record->time);
    entry->kind = CALL_LEAF;
    return entry;
}

ALWAYS_INLINE void leave(struct kernel_calls *calls, struct task_stack *task,
                         const struct kernel_record *record, enum kernel_role role)
{
    if (UNLIKELY(record->depth < 0))
        task_unwind_to_name(calls, task, record->name);
    if (UNLIKELY(!exit_fits(calls, top_of(task), record))) {
        uint32_t level = task->position.level + (record->depth < 0);
        calls->mismatches += !calls->gaps;
        task_unwind(calls, task, level - 1);
        task_imply(calls, task, level, FRAME_IMPLIED);
    }
    struct open_call frame = *top_of(task);
    pop(task);
    if (UNLIKELY(frame.state >= FRAME_IMPLIED))
        task_name_late(calls, task, &frame, record, role);
    struct call_event *event = add_exit(calls, task, record);
    event->duration = record->duration;
    event->slept = !frame.sleep_measured && (frame.slept || frame.role == ROLE_SLEEPS || role == ROLE_SLEEPS);
    if (UNLIKELY(record->text.size))
        window_set_text(&calls->marker.window, event, record->text);
    task->position.time = record->time;
    task->position.is_fresh = false;
    complete(calls, task, false);
}

/*
 * The function tracer names each call's caller. If that is on the stack, the call is nested inside it.
 */
static void add_function(struct kernel_calls *calls, struct task_stack *task,
                         const struct kernel_record *record, enum kernel_role role)
{
    struct record_evidence evidence = evidence_of(task, record, role);
    uint32_t level = record->caller && task->position.level < DEEPEST_CALL / 2
                         ? task_level_of_name(task, record->caller)
                         : 0;
    calls->lacks_depth = true;
    task_unwind(calls, task, level ?: marks_level_without_caller(&task->position, &evidence));
    enter(calls, task, record, role);
    if (level || !record->caller || !calls->marker.window.consumer->wants_text)
        return;
    char remark[128];
    snprintf(remark, sizeof remark, "<-%s", calls->marker.source->names.items[record->caller].text);
    window_set_text(&calls->marker.window, window_at(&calls->marker.window, task->last_entry),
                    (struct bytes){.data = (const uint8_t *)remark, .size = strlen(remark)});
}

static void add_tracepoint(struct kernel_calls *calls, struct task_stack *task,
                           const struct kernel_record *record)
{
    enum kernel_role role = tracepoint_role(&calls->marker.source->names.items[record->name]);
    vector_extend(&calls->counts, (size_t)record->name + 1);
    calls->counts.items[record->name]++;
    if (task->position.marks.count && task->position.level && top_of(task)->state == FRAME_UNTIMED) {
        struct record_evidence evidence = evidence_of(task, record, role);
        task_unwind(calls, task, marks_level_without_caller(&task->position, &evidence));
    }
    prepare_for_record(calls, task, record, role);
    window_set_text(&calls->marker.window,
                    marker_add(&calls->marker, &task->position, CALL_NOTE, record->name, record->time),
                    record->text);
    complete(calls, task, false);
    if (role == ROLE_SWITCH)
        note_switch(calls, record);
}

void kernel_calls_add(struct kernel_calls *calls, const struct kernel_record *record)
{
    size_t cpu_index = (size_t)record->cpu + 1;
    if (UNLIKELY(cpu_index >= calls->running.count || calls->running.items[cpu_index] != record->thread + 1))
        switch_task(calls, record);
    struct task_stack *task = &calls->tasks.items[record->thread];
    enum kernel_role role = record->kind == RECORD_TRACEPOINT
                                ? ROLE_NONE
                                : function_role(&calls->marker.source->names.items[record->name]);
    calls->records[record->kind]++;
    calls->last_thread = record->thread;
    task->position.cpu = record->cpu;
    if (UNLIKELY(!task->is_active || task->gaps != calls->gaps))
        reenter(calls, task, record);
    if (UNLIKELY(task->is_away))
        wake(calls, task, role, record->time);
    if (UNLIKELY(record->kind >= RECORD_FUNCTION)) {
        record->kind == RECORD_FUNCTION ? add_function(calls, task, record, role)
                                        : add_tracepoint(calls, task, record);
        return;
    }
    place_call(calls, task, record);
    if (record->kind == RECORD_EXIT)
        leave(calls, task, record, role);
    else
        enter(calls, task, record, role);
}

static void add_gap(struct kernel_calls *calls, uint32_t thread, int cpu, const char *reason)
{
    struct call_event *event =
        marker_add(&calls->marker, &task_of(calls, thread)->position, CALL_GAP, NO_NAME, NO_TIME);
    event->cpu = (int16_t)cpu;
    calls->tasks.items[thread].follows_gap = true;
    window_set_text(&calls->marker.window, event,
                    (struct bytes){.data = (const uint8_t *)reason, .size = strlen(reason)});
    calls->gaps++;
}

void kernel_calls_lost(struct kernel_calls *calls, int cpu, uint64_t count)
{
    char reason[64];
    uint32_t running = (size_t)cpu + 1 < calls->running.count ? calls->running.items[cpu + 1] : 0;
    snprintf(reason, sizeof reason, "%s events lost", count ? GROUPED(count) : "some");
    calls->marker.source->account.lost += count ?: 1;
    add_gap(calls, running ? running - 1 : call_source_thread(calls->marker.source, NO_TID, cpu), cpu,
            reason);
}

void kernel_calls_elided(struct kernel_calls *calls)
{
    if (!calls->active.count)
        return;
    calls->elisions++;
    add_gap(calls, calls->last_thread, calls->tasks.items[calls->last_thread].position.cpu, "lines left out");
}

void kernel_calls_interrupted_by_prose(struct kernel_calls *calls)
{
    if (!calls->active.count)
        return;
    if (calls->lacks_depth) {
        end_all_stacks(calls);
        add_gap(calls, calls->last_thread, calls->tasks.items[calls->last_thread].position.cpu,
                "another excerpt");
    } else {
        calls->prose_gap = ++calls->gaps;
    }
}

int64_t kernel_calls_find_sleeper(const struct kernel_calls *calls, uint32_t level)
{
    int64_t found = -1;
    vector_each(thread, &calls->active) {
        const struct task_stack *task = &calls->tasks.items[*thread];
        if (calls->marker.source->threads.items[*thread].tid != NO_TID || task->position.level != level ||
            !level || top_of(task)->role != ROLE_SLEEPS)
            continue;
        if (found >= 0)
            return -1;
        found = *thread;
    }
    return found;
}

static void count(struct call_source *source, uint32_t name, uint64_t events)
{
    source->account.events += events;
    if (events)
        vector_push(&source->account.by_name, (struct event_count){.name = name, .count = events});
}

static void count_as(struct call_source *source, const char *name, uint64_t events)
{
    count(source, call_source_name(source, name, strlen(name)), events);
}

void kernel_calls_end(struct kernel_calls *calls)
{
    struct call_source *source = calls->marker.source;
    end_all_stacks(calls);
    window_close(&calls->marker.window);
    count_as(source, "funcgraph_entry", calls->records[RECORD_ENTER] + calls->records[RECORD_LEAF]);
    count_as(source, "funcgraph_exit", calls->records[RECORD_EXIT] + calls->records[RECORD_LEAF]);
    count_as(source, "function", calls->records[RECORD_FUNCTION]);
    for (uint32_t name = 0; name < calls->counts.count; name++)
        count(source, name, calls->counts.items[name]);
    vector_each(task, &calls->tasks) {
        vector_free(&task->frames);
        vector_free(&task->position.marks);
    }
    vector_free(&calls->tasks);
    vector_free(&calls->running);
    vector_free(&calls->active);
    vector_free(&calls->counts);
}
