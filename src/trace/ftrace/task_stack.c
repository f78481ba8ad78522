#include "trace/ftrace/task_stack.h"

void task_unwind(struct kernel_calls *calls, struct task_stack *task, uint32_t level)
{
    while (task->position.level > level) {
        struct open_call frame = *top_of(task);
        pop(task);
        struct call_event *childless =
            frame.state == FRAME_UNTIMED ? window_at(&calls->marker.window, task->last_entry) : NULL;
        task->last_entry = 0;
        if (childless)
            childless->kind = CALL_LEAF;
        else if (frame.state != FRAME_RESERVED)
            marker_add(&calls->marker, &task->position, CALL_EXIT, frame.name, NO_TIME)->truncated =
                frame.state != FRAME_UNTIMED;
        complete(calls, task, frame.state != FRAME_UNTIMED);
    }
}

void task_imply(struct kernel_calls *calls, struct task_stack *task, uint32_t level, enum frame_state state)
{
    task->last_entry = 0;
    marks_forget_ended(&task->position, task->position.level);
    uint64_t reserved_slots = marks_reserve_slots(&calls->marker, &task->position);
    while (task->position.level < level) {
        marker_add(&calls->marker, &task->position, state == FRAME_RESERVED ? CALL_NOTHING : CALL_ENTER,
                   NO_NAME, NO_TIME)
            ->truncated = true;
        push(task, (struct open_call){.start = reserved_slots,
                                      .name = NO_NAME,
                                      .gaps = calls->gaps,
                                      .role = ROLE_NONE,
                                      .state = state});
        reserved_slots = marks_reserve_slots(&calls->marker, &task->position);
    }
}

void task_restart(struct kernel_calls *calls, struct task_stack *task)
{
    task_unwind(calls, task, 0);
    marks_cut_off(&calls->marker, &task->position);
    task->is_away = false;
}

void task_report_sleep(struct kernel_calls *calls, struct task_stack *task, uint64_t since, uint64_t until)
{
    struct open_call *frame = top_of(task);
    task->is_away = false;
    task->last_entry = 0;
    if (!frame || frame->state != FRAME_ENTERED)
        return;
    if (since == NO_TIME || until == NO_TIME) {
        frame->slept = true;
        return;
    }
    frame->sleep_measured = true;
    marker_add(&calls->marker, &task->position, CALL_SLEEP, NO_NAME, since)->duration =
        subtract_saturating(until, since);
}

void task_fit_level(struct kernel_calls *calls, struct task_stack *task, uint32_t level)
{
    calls->mismatches += !task->position.is_fresh && !calls->gaps && calls->marker.window.saw_entries;
    task_unwind(calls, task, level);
    if (task->position.level < level)
        task_imply(calls, task, level, FRAME_IMPLIED);
}

void task_reserve_callers(struct kernel_calls *calls, struct task_stack *task)
{
    uint32_t level = task->position.level;
    while (level && task->frames.items[level - 1].state == FRAME_RESERVED)
        level--;
    task_unwind(calls, task, level);
    task_imply(calls, task, level + RESERVED_FRAMES, FRAME_RESERVED);
    task->needs_reserved_frames = false;
}

uint32_t task_level_of_name(const struct task_stack *task, uint32_t name)
{
    uint32_t level = task->position.level;
    while (level && (name ? task->frames.items[level - 1].name != name
                          : task->frames.items[level - 1].state == FRAME_RESERVED))
        level--;
    return level;
}

void task_unwind_to_name(struct kernel_calls *calls, struct task_stack *task, uint32_t name)
{
    uint32_t level = task_level_of_name(task, name);
    if (!level)
        return;
    calls->guesses += !name && level != task->position.level;
    calls->mismatches +=
        level != task->position.level && top_of(task)->state != FRAME_RESERVED && !calls->gaps;
    task_unwind(calls, task, level);
}

void task_name_late(struct kernel_calls *calls, struct task_stack *task, const struct open_call *frame,
                    const struct kernel_record *record, enum kernel_role role)
{
    struct call_event *entry =
        window_at(&calls->marker.window, frame->start + INTERRUPT_KINDS - INTERRUPT_SOFT);
    if (!entry && frame->state == FRAME_RESERVED)
        entry = marker_add(&calls->marker, &task->position, CALL_ENTER, NO_NAME, NO_TIME);
    if (entry) {
        entry->kind = CALL_ENTER;
        entry->name = record->name;
        entry->truncated = true;
    }
    struct record_evidence evidence = {
        .role = role, .name = record->name, .flags = record->flags, .is_late = true, .time = record->time};
    task->position.reserved_slots = frame->start;
    task->position.reserved_level = task->position.level;
    marks_before(&calls->marker, &task->position, &evidence);
    task->position.is_fresh = false;
}
