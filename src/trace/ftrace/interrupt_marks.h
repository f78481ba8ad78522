/*
 * Finds where interrupts begin and end among one task's records, from their flags, from tracepoints and
 * from the names of functions.
 *
 * An interrupt is a sequence of records at the same depth, its members. Only the next record shows
 * whether the sequence continues. So an END is written after every member, and erased if another member
 * follows. Likewise, an interrupt that was already running when the trace began is recognised only later.
 * Its BEGIN then goes into an empty slot that was reserved for it in the event window.
 */
#pragma once

#include "trace/ftrace/event_window.h"
#include "trace/ftrace/kernel_roles.h"

/*
 * What a record shows about interrupts. It is either about to be written, or is the exit of a call whose
 * entry is not in the trace.
 */
struct record_evidence {
    enum kernel_role role;
    uint32_t name;
    uint8_t flags;      /* enum ftrace_flag */
    bool is_instant;    /* It has no duration, so only its time shows how long the interrupt took. */
    bool is_late;       /* It is the exit of a call whose entry is not in the trace. */
    bool is_dispatched; /* its caller has ROLE_DISPATCH */
    uint64_t time;
    struct bytes fields;
};

struct interrupt_mark {
    enum interrupt_kind kind;
    uint32_t level;            /* how many calls are open around it */
    uint32_t irq_exit_level;   /* the level inside its irq_exit, where other interrupts may nest; or 0 */
    uint32_t label;            /* its name */
    uint32_t label_rank;       /* how specific that name is: an enum label_rank */
    uint32_t vectors;          /* a bit for each softirq vector that it ran */
    uint32_t last_body;        /* the name of its latest handler, softirq action or tracepoint */
    uint32_t open_tracepoints; /* the number of entry tracepoints whose exit has not come yet */
    uint64_t begin;            /* the slot of its BEGIN */
    uint64_t end;              /* the slot of its END; 0 while a member is running */
    uint64_t first_instant, last_instant; /* the times of its first and last record without a duration */
    bool awaits_irq_exit;                 /* Its irq_exit is still to come. */
    bool has_irq_enter;                   /* It has called irq_enter, at any depth. */
    bool in_last_member; /* Its last member has begun, so the next record is not part of it. */
    bool partial;        /* It began before the trace, or during a gap. */
};

/* One task's position in the stream, and its open interrupts. */
struct task_position {
    VECTOR(struct interrupt_mark) marks; /* outermost first */
    uint32_t thread;
    uint32_t level; /* the number of open calls */
    int16_t cpu;
    uint64_t time;           /* when its latest record ended */
    uint64_t reserved_slots; /* the first of the latest slots reserved for interrupts that began earlier */
    uint32_t reserved_level; /* the task's level at those slots */
    bool is_fresh;           /* No record has followed the reserved slots yet. */
    bool was_switched_to;    /* The task had just got the CPU there, so it was in no interrupt. */
    bool only_interrupts;    /* Every record since those slots was inside an interrupt. */
    struct {
        uint64_t begin, end;
    } partials[INTERRUPT_KINDS]; /* the slots of the latest partial interrupt of each kind */
};

struct marker {
    struct call_source *source;
    struct event_window window;
};

ALWAYS_INLINE struct call_event *marker_add(struct marker *marker, const struct task_position *task,
                                            enum call_event_kind kind, uint32_t name, uint64_t time)
{
    struct call_event *event = window_add(&marker->window);
    *event = (struct call_event){.time = time,
                                 .duration = NO_TIME,
                                 .text = NULL,
                                 .name = name,
                                 .thread = task->thread,
                                 .cpu = task->cpu,
                                 .kind = kind};
    return event;
}

/* Reserves a slot for each kind of interrupt here, and returns the first. */
uint64_t marks_reserve_slots(struct marker *marker, struct task_position *task);
/*
 * Whether an interrupt is running, or this record would begin one. If not, marks_before can be skipped.
 */
ALWAYS_INLINE bool marks_concerned(const struct task_position *task, enum kernel_role role,
                                   uint8_t interrupt_flags)
{
    return role >= ROLE_IRQ_ENTER || interrupt_flags || task->marks.count || task->only_interrupts;
}
/*
 * Call this before a record is written. It begins, continues or ends interrupts as the record requires.
 */
void marks_before(struct marker *marker, struct task_position *task, const struct record_evidence *evidence);
/*
 * Call this when a record at the task's level is complete. With `truncated`, the record's end is not in the
 * trace.
 */
void marks_after(struct marker *marker, struct task_position *task, bool truncated);
/* Forgets the interrupts that have ended at `level` or deeper. */
void marks_forget_ended(struct task_position *task, uint32_t level);
/* At the end of a task's records: marks as partial each interrupt whose irq_exit has not come. */
void marks_cut_off(struct marker *marker, struct task_position *task);
/*
 * The function tracer gives no depth. This finds the level for one of its records whose caller is not on
 * the stack.
 */
uint32_t marks_level_without_caller(const struct task_position *task, const struct record_evidence *evidence);
