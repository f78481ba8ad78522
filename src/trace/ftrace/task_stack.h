/*
 * Keeps one task's stack of open calls, and repairs it where records are missing. Only kernel_calls uses
 * it.
 */
#pragma once

#include "trace/ftrace/kernel_calls.h"

/*
 * Text without indentation does not say how many calls are open where it begins, or after lines were left
 * out. Room for this many is reserved. The value was chosen by judgement, not measured.
 */
enum { RESERVED_FRAMES = 48 };

enum frame_state {
    FRAME_ENTERED,
    FRAME_UNTIMED,  /* from the function tracer, which records no exits */
    FRAME_IMPLIED,  /* Its entry is missing, but the depth of later records shows that it exists. */
    FRAME_RESERVED, /* Room was reserved for it. It exists only if its exit turns up. */
};

struct open_call {
    uint64_t start; /* its start time or, if its entry is missing, its first reserved slot */
    uint32_t name;
    uint32_t gaps;       /* how many gaps the trace had when the call began */
    uint8_t role;        /* enum kernel_role */
    uint8_t state;       /* enum frame_state */
    bool slept;          /* The task slept in this call. */
    bool sleep_measured; /* A CALL_SLEEP event gives the length of that sleep. */
};

struct task_stack {
    struct task_position position;
    VECTOR(struct open_call) frames; /* outermost first; `position.level` is their number */
    uint64_t away_since;             /* when it left the CPU */
    uint64_t last_entry;             /* the slot of the latest entry, as long as nothing has followed it */
    uint32_t gaps;                   /* how many gaps the trace had at the task's last record */
    bool is_active;                  /* It is in kernel_calls' `active`. */
    bool is_away;                    /* Another task has taken its CPU since its last record. */
    bool follows_gap;                /* Its last event was a CALL_GAP. */
    bool needs_reserved_frames; /* Room for unknown callers must be reserved before a record without depth. */
};

ALWAYS_INLINE struct open_call *top_of(const struct task_stack *task)
{
    return task->position.level ? &task->frames.items[task->position.level - 1] : NULL;
}

ALWAYS_INLINE void push(struct task_stack *task, struct open_call frame)
{
    vector_reserve(&task->frames, task->position.level + 1);
    task->frames.items[task->position.level++] = frame;
}

ALWAYS_INLINE void pop(struct task_stack *task)
{
    if (task->position.marks.count)
        marks_forget_ended(&task->position, task->position.level);
    task->position.level--;
}

ALWAYS_INLINE void complete(struct kernel_calls *calls, struct task_stack *task, bool truncated)
{
    if (task->position.marks.count)
        marks_after(&calls->marker, &task->position, truncated);
}

/* Ends the calls above `level`, whose exits are not in the trace. */
void task_unwind(struct kernel_calls *calls, struct task_stack *task, uint32_t level);
/* Opens calls up to `level`, whose entries are not in the trace. */
void task_imply(struct kernel_calls *calls, struct task_stack *task, uint32_t level, enum frame_state state);
/* Ends all of the task's calls and forgets its interrupts. */
void task_restart(struct kernel_calls *calls, struct task_stack *task);
/* Notes that the task slept in its innermost call. Either time may be NO_TIME. */
void task_report_sleep(struct kernel_calls *calls, struct task_stack *task, uint64_t since, uint64_t until);
/* Ends or opens calls until `level` of them are open. */
void task_fit_level(struct kernel_calls *calls, struct task_stack *task, uint32_t level);
/* Reserves RESERVED_FRAMES for callers that may turn up later. */
void task_reserve_callers(struct kernel_calls *calls, struct task_stack *task);
/*
 * The level inside the innermost call of this name, or 0 if there is none. NO_NAME matches any call that
 * is known to exist.
 */
uint32_t task_level_of_name(const struct task_stack *task, uint32_t name);
/* Ends the calls inside that one. */
void task_unwind_to_name(struct kernel_calls *calls, struct task_stack *task, uint32_t name);
/*
 * Fills in the entry of a call that began before the trace or in a gap, now that its exit has given its
 * name.
 */
void task_name_late(struct kernel_calls *calls, struct task_stack *task, const struct open_call *frame,
                    const struct kernel_record *record, enum kernel_role role);
