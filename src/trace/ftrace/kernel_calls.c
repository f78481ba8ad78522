#include "trace/ftrace/kernel_calls.h"

#include "base/clock.h"
#include "base/output.h"
#include "format/ftrace_text.h"
#include "trace/ftrace/task_lane.h"

#include <stdio.h>

#define START_TOLERANCE (2 * MICROSECOND)

void kernel_calls_begin(struct kernel_calls *calls, struct call_source *source,
                        const struct call_consumer *consumer)
{
    *calls = (struct kernel_calls){.marker.source = source};
    window_open(&calls->marker.window, consumer);
}

static void cut_all(struct kernel_calls *calls)
{
    vector_each(thread, &calls->active) {
        lane_restart(calls, &calls->lanes.items[*thread]);
        calls->lanes.items[*thread].is_active = false;
    }
    calls->active.count = 0;
}

/* The task's first record, or its first since a gap. */
static void reenter(struct kernel_calls *calls, struct task_lane *lane, const struct kernel_record *record)
{
    uint32_t level = (uint32_t)record->depth + (record->kind == RECORD_EXIT);
    bool is_another_excerpt =
        lane->gaps < calls->prose_gap && record->depth >= 0 && level != lane->place.level;
    if (is_another_excerpt)
        lane_restart(calls, lane);
    if (!lane->is_active)
        vector_push(&calls->active, record->thread);
    if (!lane->is_active || is_another_excerpt || lane->follows_gap)
        lane_imply(calls, lane, 0, FRAME_IMPLIED);
    lane->place.was_switched_to &= !lane->follows_gap;
    lane->last_entry = 0;
    lane->needs_latent = true;
    lane->follows_gap = false;
    lane->is_active = true;
    lane->gaps = calls->gaps;
}

static struct task_lane *lane_of(struct kernel_calls *calls, uint32_t thread)
{
    vector_extend(&calls->lanes, (size_t)thread + 1);
    calls->lanes.items[thread].place.thread = thread;
    return &calls->lanes.items[thread];
}

/* Another task has the CPU than at its previous record. */
static void switch_task(struct kernel_calls *calls, const struct kernel_record *record)
{
    vector_extend(&calls->running, (size_t)record->cpu + 2);
    uint32_t *running = &calls->running.items[record->cpu + 1];
    struct task_lane *previous = *running ? &calls->lanes.items[*running - 1] : NULL;
    if (previous && record->cpu != NO_CPU && previous->place.cpu == record->cpu && !previous->is_away) {
        previous->is_away = true;
        previous->away_since = record->time;
    }
    *running = record->thread + 1;
    lane_of(calls, record->thread)->place.was_switched_to = previous;
}

/* Inside the scheduler, all of the call's own time was sleep, with or without timestamps to say so. */
static void wake(struct kernel_calls *calls, struct task_lane *lane, enum kernel_role role, uint64_t time)
{
    const struct open_call *frame = top_of(lane);
    bool in_scheduler = role == ROLE_RESUMES || (frame && frame->role == ROLE_SLEEPS);
    lane_report_sleep(calls, lane, in_scheduler ? NO_TIME : lane->away_since, time);
}

static void note_switch(struct kernel_calls *calls, const struct kernel_record *record)
{
    int32_t tid = record->fields.data ? context_switch_from_text(record->fields).next.tid : record->next_tid;
    if (tid < 0)
        return;
    struct task_lane *next = lane_of(calls, call_source_thread(calls->marker.source, tid, record->cpu));
    next->place.cpu = record->cpu;
    lane_report_sleep(calls, next, next->place.time, record->time);
}

ALWAYS_INLINE struct sighting sighting_of(const struct task_lane *lane, const struct kernel_record *record,
                                          enum kernel_role role)
{
    const struct open_call *caller = top_of(lane);
    return (struct sighting){
        .role = role,
        .name = record->name,
        .flags = record->flags,
        .is_instant = record->kind >= RECORD_FUNCTION,
        .is_dispatched = record->kind != RECORD_TRACEPOINT && caller && caller->role == ROLE_DISPATCH,
        .time = record->time,
        .fields = record->kind == RECORD_TRACEPOINT ? record->fields : (struct bytes){0}};
}

ALWAYS_INLINE void announce(struct kernel_calls *calls, struct task_lane *lane,
                            const struct kernel_record *record, enum kernel_role role)
{
    if (marks_concerned(&lane->place, role, record->flags & ~FTRACE_HAS_FLAGS)) {
        struct sighting sighting = sighting_of(lane, record, role);
        marks_before(&calls->marker, &lane->place, &sighting);
    }
    lane->place.is_fresh = false;
    lane->place.time = record->time;
    lane->last_entry = 0;
}

ALWAYS_INLINE void place_call(struct kernel_calls *calls, struct task_lane *lane,
                              const struct kernel_record *record)
{
    uint32_t level = (uint32_t)record->depth + (record->kind == RECORD_EXIT);
    calls->lacks_depth = record->depth < 0;
    if (UNLIKELY(record->depth < 0)) {
        if (lane->place.level >= DEEPEST_CALL - 2 * LATENT_FRAMES)
            lane_restart(calls, lane);
        if (lane->needs_latent)
            lane_leave_room(calls, lane);
    } else if (UNLIKELY(level != lane->place.level)) {
        lane_fit_level(calls, lane, level);
    }
}

ALWAYS_INLINE void enter(struct kernel_calls *calls, struct task_lane *lane,
                         const struct kernel_record *record, enum kernel_role role)
{
    calls->marker.window.saw_entries = true;
    if (UNLIKELY(role == ROLE_RESUMES) && lane->place.level)
        top_of(lane)->slept = true;
    announce(calls, lane, record, role);
    struct call_event *event =
        marker_add(&calls->marker, &lane->place, record->kind == RECORD_LEAF ? CALL_LEAF : CALL_ENTER,
                   record->name, record->time);
    if (record->kind != RECORD_LEAF) {
        lane->last_entry = calls->marker.window.next - 1;
        push(lane, (struct open_call){.start = record->time,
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
    lane->place.time = add_saturating(record->time, record->duration == NO_TIME ? 0 : record->duration);
    complete(calls, lane, false);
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
ALWAYS_INLINE struct call_event *add_exit(struct kernel_calls *calls, struct task_lane *lane,
                                          const struct kernel_record *record)
{
    struct call_event *entry = window_at(&calls->marker.window, lane->last_entry);
    lane->last_entry = 0;
    if (LIKELY(!entry) || entry->cpu != record->cpu || entry->text || record->duration == NO_TIME)
        return marker_add(&calls->marker, &lane->place, CALL_EXIT, record->name, record->time);
    entry->kind = CALL_LEAF;
    return entry;
}

ALWAYS_INLINE void leave(struct kernel_calls *calls, struct task_lane *lane,
                         const struct kernel_record *record, enum kernel_role role)
{
    if (UNLIKELY(record->depth < 0))
        lane_unwind_to_name(calls, lane, record->name);
    if (UNLIKELY(!exit_fits(calls, top_of(lane), record))) {
        uint32_t level = lane->place.level + (record->depth < 0);
        calls->misfits += !calls->gaps;
        lane_unwind(calls, lane, level - 1);
        lane_imply(calls, lane, level, FRAME_IMPLIED);
    }
    struct open_call frame = *top_of(lane);
    pop(lane);
    if (UNLIKELY(frame.state >= FRAME_IMPLIED))
        lane_name_late(calls, lane, &frame, record, role);
    struct call_event *event = add_exit(calls, lane, record);
    event->duration = record->duration;
    event->slept = !frame.sleep_measured && (frame.slept || frame.role == ROLE_SLEEPS || role == ROLE_SLEEPS);
    if (UNLIKELY(record->text.size))
        window_set_text(&calls->marker.window, event, record->text);
    lane->place.time = record->time;
    lane->place.is_fresh = false;
    complete(calls, lane, false);
}

/* The function tracer names each call's caller, which nests it where that is on the stack. */
static void add_function(struct kernel_calls *calls, struct task_lane *lane,
                         const struct kernel_record *record, enum kernel_role role)
{
    struct sighting sighting = sighting_of(lane, record, role);
    uint32_t level =
        record->caller && lane->place.level < DEEPEST_CALL / 2 ? lane_level_of_name(lane, record->caller) : 0;
    calls->lacks_depth = true;
    lane_unwind(calls, lane, level ?: marks_level_for_stranger(&lane->place, &sighting));
    enter(calls, lane, record, role);
    if (level || !record->caller || !calls->marker.window.consumer->wants_text)
        return;
    char remark[128];
    snprintf(remark, sizeof remark, "<-%s", calls->marker.source->names.items[record->caller].text);
    window_set_text(&calls->marker.window, window_at(&calls->marker.window, lane->last_entry),
                    (struct bytes){.data = (const uint8_t *)remark, .size = strlen(remark)});
}

static void add_tracepoint(struct kernel_calls *calls, struct task_lane *lane,
                           const struct kernel_record *record)
{
    enum kernel_role role = tracepoint_role(&calls->marker.source->names.items[record->name]);
    vector_extend(&calls->counts, (size_t)record->name + 1);
    calls->counts.items[record->name]++;
    if (lane->place.marks.count && lane->place.level && top_of(lane)->state == FRAME_UNTIMED) {
        struct sighting sighting = sighting_of(lane, record, role);
        lane_unwind(calls, lane, marks_level_for_stranger(&lane->place, &sighting));
    }
    announce(calls, lane, record, role);
    window_set_text(&calls->marker.window,
                    marker_add(&calls->marker, &lane->place, CALL_NOTE, record->name, record->time),
                    record->text);
    complete(calls, lane, false);
    if (role == ROLE_SWITCH)
        note_switch(calls, record);
}

void kernel_calls_add(struct kernel_calls *calls, const struct kernel_record *record)
{
    size_t cpu_index = (size_t)record->cpu + 1;
    if (UNLIKELY(cpu_index >= calls->running.count || calls->running.items[cpu_index] != record->thread + 1))
        switch_task(calls, record);
    struct task_lane *lane = &calls->lanes.items[record->thread];
    enum kernel_role role = record->kind == RECORD_TRACEPOINT
                                ? ROLE_NONE
                                : function_role(&calls->marker.source->names.items[record->name]);
    calls->records[record->kind]++;
    calls->last_thread = record->thread;
    lane->place.cpu = record->cpu;
    if (UNLIKELY(!lane->is_active || lane->gaps != calls->gaps))
        reenter(calls, lane, record);
    if (UNLIKELY(lane->is_away))
        wake(calls, lane, role, record->time);
    if (UNLIKELY(record->kind >= RECORD_FUNCTION)) {
        record->kind == RECORD_FUNCTION ? add_function(calls, lane, record, role)
                                        : add_tracepoint(calls, lane, record);
        return;
    }
    place_call(calls, lane, record);
    if (record->kind == RECORD_EXIT)
        leave(calls, lane, record, role);
    else
        enter(calls, lane, record, role);
}

static void add_gap(struct kernel_calls *calls, uint32_t thread, int cpu, const char *reason)
{
    struct call_event *event =
        marker_add(&calls->marker, &lane_of(calls, thread)->place, CALL_GAP, NO_NAME, NO_TIME);
    event->cpu = (int16_t)cpu;
    calls->lanes.items[thread].follows_gap = true;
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
    if (calls->active.count)
        add_gap(calls, calls->last_thread, calls->lanes.items[calls->last_thread].place.cpu,
                "lines left out");
}

void kernel_calls_interrupted_by_prose(struct kernel_calls *calls)
{
    if (!calls->active.count)
        return;
    if (calls->lacks_depth) {
        cut_all(calls);
        add_gap(calls, calls->last_thread, calls->lanes.items[calls->last_thread].place.cpu,
                "another excerpt");
    } else {
        calls->prose_gap = ++calls->gaps;
    }
}

int64_t kernel_calls_find_sleeper(const struct kernel_calls *calls, uint32_t level)
{
    int64_t found = -1;
    vector_each(thread, &calls->active) {
        const struct task_lane *lane = &calls->lanes.items[*thread];
        if (calls->marker.source->threads.items[*thread].tid != NO_TID || lane->place.level != level ||
            !level || top_of(lane)->role != ROLE_SLEEPS)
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
    cut_all(calls);
    window_close(&calls->marker.window);
    count_as(source, "funcgraph_entry", calls->records[RECORD_ENTER] + calls->records[RECORD_LEAF]);
    count_as(source, "funcgraph_exit", calls->records[RECORD_EXIT] + calls->records[RECORD_LEAF]);
    count_as(source, "function", calls->records[RECORD_FUNCTION]);
    for (uint32_t name = 0; name < calls->counts.count; name++)
        count(source, name, calls->counts.items[name]);
    vector_each(lane, &calls->lanes) {
        vector_free(&lane->frames);
        vector_free(&lane->place.marks);
    }
    vector_free(&calls->lanes);
    vector_free(&calls->running);
    vector_free(&calls->active);
    vector_free(&calls->counts);
}
