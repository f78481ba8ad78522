/* One task's stack of open calls, and its repair where records are missing. Private to kernel_calls. */
#pragma once

#include "trace/ftrace/kernel_calls.h"

/* How far text without indentation may climb above where it began, or where an elision ended. */
enum { LATENT_FRAMES = 48 };

enum frame_state {
    FRAME_ENTERED,
    FRAME_UNTIMED, /* from the function tracer, which records no exits */
    FRAME_IMPLIED, /* by the depth of later records */
    FRAME_LATENT,  /* it exists only if an exit turns up for it */
};

struct open_call {
    uint64_t start; /* a time; for a call that was not entered, its first reserved slot */
    uint32_t name, gaps;
    uint8_t role, state;
    bool slept, sleep_measured;
};

struct task_lane {
    struct mark_lane place;
    VECTOR(struct open_call) frames;
    uint64_t away_since;
    uint64_t last_entry; /* the slot of the latest entry, while nothing has followed it */
    uint32_t gaps;
    bool is_active, is_away, follows_gap, needs_latent;
};

ALWAYS_INLINE struct open_call *top_of(const struct task_lane *lane)
{
    return lane->place.level ? &lane->frames.items[lane->place.level - 1] : NULL;
}

ALWAYS_INLINE void push(struct task_lane *lane, struct open_call frame)
{
    vector_reserve(&lane->frames, lane->place.level + 1);
    lane->frames.items[lane->place.level++] = frame;
}

ALWAYS_INLINE void pop(struct task_lane *lane)
{
    if (lane->place.marks.count)
        marks_settle(&lane->place, lane->place.level);
    lane->place.level--;
}

ALWAYS_INLINE void complete(struct kernel_calls *calls, struct task_lane *lane, bool cut)
{
    if (lane->place.marks.count)
        marks_after(&calls->marker, &lane->place, cut);
}

/* Ends the calls above `level`, whose exits are not in the trace. */
void lane_unwind(struct kernel_calls *calls, struct task_lane *lane, uint32_t level);
/* Opens calls up to `level`, whose entries are not in the trace. */
void lane_imply(struct kernel_calls *calls, struct task_lane *lane, uint32_t level, enum frame_state state);
void lane_restart(struct kernel_calls *calls, struct task_lane *lane);
void lane_report_sleep(struct kernel_calls *calls, struct task_lane *lane, uint64_t since, uint64_t until);
void lane_fit_level(struct kernel_calls *calls, struct task_lane *lane, uint32_t level);
void lane_leave_room(struct kernel_calls *calls, struct task_lane *lane);
/* The level just above the innermost call of this name, or with NO_NAME the innermost that exists; or 0. */
uint32_t lane_level_of_name(const struct task_lane *lane, uint32_t name);
void lane_unwind_to_name(struct kernel_calls *calls, struct task_lane *lane, uint32_t name);
/* Completes, now that its exit has named it, a call whose entry is not in the trace. */
void lane_name_late(struct kernel_calls *calls, struct task_lane *lane, const struct open_call *frame,
                    const struct kernel_record *record, enum kernel_role role);
