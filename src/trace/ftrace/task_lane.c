#include "trace/ftrace/task_lane.h"

void lane_unwind(struct kernel_calls *calls, struct task_lane *lane, uint32_t level)
{
    while (lane->place.level > level) {
        struct open_call frame = *top_of(lane);
        pop(lane);
        struct call_event *childless =
            frame.state == FRAME_UNTIMED ? window_at(&calls->marker.window, lane->last_entry) : NULL;
        lane->last_entry = 0;
        if (childless)
            childless->kind = CALL_LEAF;
        else if (frame.state != FRAME_LATENT)
            marker_add(&calls->marker, &lane->place, CALL_EXIT, frame.name, NO_TIME)->cut =
                frame.state != FRAME_UNTIMED;
        complete(calls, lane, frame.state != FRAME_UNTIMED);
    }
}

void lane_imply(struct kernel_calls *calls, struct task_lane *lane, uint32_t level, enum frame_state state)
{
    lane->last_entry = 0;
    marks_settle(&lane->place, lane->place.level);
    uint64_t reserved_slots = marks_reserve_slots(&calls->marker, &lane->place);
    while (lane->place.level < level) {
        marker_add(&calls->marker, &lane->place, state == FRAME_LATENT ? CALL_NOTHING : CALL_ENTER, NO_NAME,
                   NO_TIME)
            ->cut = true;
        push(lane, (struct open_call){.start = reserved_slots,
                                      .name = NO_NAME,
                                      .gaps = calls->gaps,
                                      .role = ROLE_NONE,
                                      .state = state});
        reserved_slots = marks_reserve_slots(&calls->marker, &lane->place);
    }
}

void lane_restart(struct kernel_calls *calls, struct task_lane *lane)
{
    lane_unwind(calls, lane, 0);
    lane->place.marks.count = 0;
    lane->is_away = false;
}

void lane_report_sleep(struct kernel_calls *calls, struct task_lane *lane, uint64_t since, uint64_t until)
{
    struct open_call *frame = top_of(lane);
    lane->is_away = false;
    lane->last_entry = 0;
    if (!frame || frame->state != FRAME_ENTERED)
        return;
    if (since == NO_TIME || until == NO_TIME) {
        frame->slept = true;
        return;
    }
    frame->sleep_measured = true;
    marker_add(&calls->marker, &lane->place, CALL_SLEEP, NO_NAME, since)->duration =
        subtract_saturating(until, since);
}

void lane_fit_level(struct kernel_calls *calls, struct task_lane *lane, uint32_t level)
{
    calls->misfits += !lane->place.is_fresh && !calls->gaps && calls->marker.window.saw_entries;
    lane_unwind(calls, lane, level);
    if (lane->place.level < level)
        lane_imply(calls, lane, level, FRAME_IMPLIED);
}

void lane_leave_room(struct kernel_calls *calls, struct task_lane *lane)
{
    uint32_t level = lane->place.level;
    while (level && lane->frames.items[level - 1].state == FRAME_LATENT)
        level--;
    lane_unwind(calls, lane, level);
    lane_imply(calls, lane, level + LATENT_FRAMES, FRAME_LATENT);
    lane->needs_latent = false;
}

uint32_t lane_level_of_name(const struct task_lane *lane, uint32_t name)
{
    uint32_t level = lane->place.level;
    while (level && (name ? lane->frames.items[level - 1].name != name
                          : lane->frames.items[level - 1].state == FRAME_LATENT))
        level--;
    return level;
}

void lane_unwind_to_name(struct kernel_calls *calls, struct task_lane *lane, uint32_t name)
{
    uint32_t level = lane_level_of_name(lane, name);
    if (!level)
        return;
    calls->guesses += !name && level != lane->place.level;
    calls->misfits += level != lane->place.level && top_of(lane)->state != FRAME_LATENT && !calls->gaps;
    lane_unwind(calls, lane, level);
}

void lane_name_late(struct kernel_calls *calls, struct task_lane *lane, const struct open_call *frame,
                    const struct kernel_record *record, enum kernel_role role)
{
    struct call_event *entry =
        window_at(&calls->marker.window, frame->start + INTERRUPT_KINDS - INTERRUPT_SOFT);
    if (!entry && frame->state == FRAME_LATENT)
        entry = marker_add(&calls->marker, &lane->place, CALL_ENTER, NO_NAME, NO_TIME);
    if (entry) {
        entry->kind = CALL_ENTER;
        entry->name = record->name;
        entry->cut = true;
    }
    struct sighting sighting = {
        .role = role, .name = record->name, .flags = record->flags, .is_late = true, .time = record->time};
    lane->place.reserved_slots = frame->start;
    lane->place.reserved_level = lane->place.level;
    marks_before(&calls->marker, &lane->place, &sighting);
    lane->place.is_fresh = false;
}
