/*
 * Finds where interrupts begin and end among one task's records, from their flags, from tracepoints and from
 * the names of functions.
 *
 * An interrupt is a run of sibling records, and only the next record tells whether the run goes on. So an END
 * is written after every member, and taken back if another follows. Likewise, an interrupt that was under way
 * when the trace began shows itself late, and its BEGIN then goes into one of the empty slots that were
 * reserved for it.
 */
#pragma once

#include "trace/ftrace/event_window.h"
#include "trace/ftrace/kernel_roles.h"

/* A record that is about to be written, or the exit of a call whose entry is not in the trace. */
struct sighting {
    enum kernel_role role;
    uint32_t name;
    uint8_t flags;      /* enum ftrace_flag */
    bool is_instant;    /* it has no duration, so its time is all that tells how long the interrupt took */
    bool is_late;       /* such an exit */
    bool is_dispatched; /* its caller has ROLE_DISPATCH */
    uint64_t time;
    struct bytes fields;
};

struct interrupt_mark {
    enum interrupt_kind kind;
    uint32_t level;        /* how many calls are open around it */
    uint32_t closer_level; /* the same inside its irq_exit, where others may nest; or 0 */
    uint32_t label, label_rank, vectors;
    uint32_t last_body; /* the latest handler, action or entry tracepoint */
    uint32_t open_tracepoints;
    uint64_t begin, end; /* slots; the latter is 0 while a member is running */
    uint64_t first_instant, last_instant;
    bool awaits_closer, spent, partial;
};

/* One task's place in the stream. */
struct mark_lane {
    VECTOR(struct interrupt_mark) marks;
    uint32_t thread, level;
    int16_t cpu;
    uint64_t time; /* when its latest record ended */
    uint64_t reserved_slots;
    uint32_t reserved_level;
    bool is_fresh;        /* nothing has followed the reserved slots yet */
    bool was_switched_to; /* and so was in no interrupt at the reserved slots */
    bool only_interrupts; /* all since the reserved slots was in one */
    struct {
        uint64_t begin, end;
    } partials[INTERRUPT_KINDS];
};

struct marker {
    struct call_source *source;
    struct event_window window;
};

ALWAYS_INLINE struct call_event *marker_add(struct marker *marker, const struct mark_lane *lane,
                                            enum call_event_kind kind, uint32_t name, uint64_t time)
{
    struct call_event *event = window_add(&marker->window);
    *event = (struct call_event){.time = time,
                                 .duration = NO_TIME,
                                 .text = NULL,
                                 .name = name,
                                 .thread = lane->thread,
                                 .cpu = lane->cpu,
                                 .kind = kind};
    return event;
}

/* Reserves a slot for each kind of interrupt here, and returns the first. */
uint64_t marks_reserve_slots(struct marker *marker, struct mark_lane *lane);
/* Whether an interrupt is running, or this record would begin one. If not, `before` has nothing to do. */
ALWAYS_INLINE bool marks_concerned(const struct mark_lane *lane, enum kernel_role role,
                                   uint8_t interrupt_flags)
{
    return role >= ROLE_OPENER || interrupt_flags || lane->marks.count || lane->only_interrupts;
}
void marks_before(struct marker *marker, struct mark_lane *lane, const struct sighting *sighting);
/* A record at the lane's level is complete; with `cut`, its end is not in the trace. */
void marks_after(struct marker *marker, struct mark_lane *lane, bool cut);
/* Forgets the interrupts that have ended at `level` or deeper. */
void marks_settle(struct mark_lane *lane, uint32_t level);
/* For records without depth: the level at which one belongs whose caller is not on the stack. */
uint32_t marks_level_for_stranger(const struct mark_lane *lane, const struct sighting *sighting);
