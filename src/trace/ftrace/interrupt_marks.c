#include "trace/ftrace/interrupt_marks.h"

#include "base/clock.h"
#include "format/ftrace_text.h"

enum label_rank { RANK_NONE, RANK_HANDLER, RANK_DEVICE, RANK_TRACEPOINT };
enum verdict { ENDED, UNDECIDED, CONTINUES };
enum { MOST_NESTED = 16 };
/* In a filtered trace, flagged records further apart than this belong to different interrupts. */
#define LONGEST_PAUSE (500 * MICROSECOND)

static const uint8_t flag_of[] = {0, FTRACE_SOFTIRQ, FTRACE_HARDIRQ, FTRACE_NMI};

uint64_t marks_reserve_slots(struct marker *marker, struct mark_lane *lane)
{
    lane->reserved_slots = marker->window.next;
    lane->reserved_level = lane->level;
    lane->is_fresh = true;
    lane->only_interrupts = false;
    for (int kind = INTERRUPT_SOFT; kind < INTERRUPT_KINDS; kind++) {
        marker_add(marker, lane, CALL_NOTHING, NO_NAME, NO_TIME);
        lane->partials[kind].begin = 0;
    }
    return lane->reserved_slots;
}

static struct interrupt_mark *innermost(const struct mark_lane *lane)
{
    return lane->marks.count ? vector_last(&lane->marks) : NULL;
}

void marks_settle(struct mark_lane *lane, uint32_t level)
{
    while (lane->marks.count && innermost(lane)->level >= level && innermost(lane)->end)
        lane->marks.count--;
}

static bool take_back(struct marker *marker, uint64_t slot)
{
    struct call_event *event = window_at(&marker->window, slot);
    if (event)
        event->kind = CALL_NOTHING;
    return event;
}

static enum verdict judge_by_flags(const struct mark_lane *lane, const struct interrupt_mark *mark,
                                   const struct sighting *next)
{
    bool expects_more = mark->awaits_closer || mark->open_tracepoints;
    if (!next->flags || (next->flags & FTRACE_NMI && mark->kind != INTERRUPT_NMI))
        return expects_more ? UNDECIDED : ENDED;
    bool paused = next->time != NO_TIME && subtract_saturating(next->time, lane->time) > LONGEST_PAUSE;
    return next->flags & flag_of[mark->kind] && (expects_more || mark->partial || !paused) ? CONTINUES
                                                                                           : ENDED;
}

/* Whether the next record at its level belongs to an interrupt. */
static enum verdict judge(const struct mark_lane *lane, const struct interrupt_mark *mark,
                          const struct sighting *next)
{
    if (mark->spent)
        return ENDED;
    if (next->role == ROLE_SOFTIRQ_TAIL && mark->kind == INTERRUPT_SOFT && mark->partial && !next->flags)
        return CONTINUES;
    if (role_interrupt(next->role) != mark->kind)
        return judge_by_flags(lane, mark, next);
    bool is_new_body = next->name != mark->last_body;
    switch (next->role) {
    case ROLE_OPENER:
    case ROLE_SOFTIRQ:
        return ENDED;
    case ROLE_HANDLER:
    case ROLE_HARD_ENTRY:
        return !mark->last_body || (mark->open_tracepoints && is_new_body) ||
                       (mark->awaits_closer && next->flags)
                   ? CONTINUES
                   : ENDED;
    case ROLE_SOFT_ENTRY:
        return !mark->last_body || (mark->partial && next->flags && !mark->open_tracepoints) ? CONTINUES
                                                                                             : ENDED;
    case ROLE_ACTION:
    case ROLE_NMI:
    case ROLE_NMI_DONE:
        return is_new_body ? CONTINUES : ENDED;
    default:
        return CONTINUES;
    }
}

/* Decides about the interrupts that may have ended with the record before. */
static void resume_or_settle(struct marker *marker, struct mark_lane *lane, const struct sighting *next)
{
    for (struct interrupt_mark *mark; (mark = innermost(lane)) && mark->end && mark->level == lane->level;) {
        enum verdict verdict = window_at(&marker->window, mark->end) ? judge(lane, mark, next) : ENDED;
        if (verdict == ENDED) {
            lane->marks.count--;
            continue;
        }
        for (size_t i = lane->marks.count; verdict == CONTINUES && i--;) {
            mark = &lane->marks.items[i];
            if (mark->level == lane->level && take_back(marker, mark->end))
                mark->end = 0;
        }
        return;
    }
}

static struct interrupt_mark *find_kind(const struct mark_lane *lane, enum interrupt_kind kind)
{
    for (size_t i = lane->marks.count; i--;)
        if (lane->marks.items[i].kind == kind)
            return &lane->marks.items[i];
    return NULL;
}

/* Whether this record shows that its interrupt began before the reserved slots. */
static bool began_earlier(const struct mark_lane *lane, enum interrupt_kind kind, const struct sighting *next)
{
    if (next->is_late)
        return true;
    if (role_interrupt(next->role) != kind)
        return lane->is_fresh && !lane->was_switched_to;
    return next->role == ROLE_CLOSER || next->role == ROLE_HARD_EXIT || next->role == ROLE_SOFT_EXIT ||
           (next->role == ROLE_ACTION && lane->only_interrupts);
}

/* The reserved slot for an interrupt that began earlier, which replaces a narrower guess; or 0. */
static uint64_t claim_reserved_slot(struct marker *marker, struct mark_lane *lane, enum interrupt_kind kind)
{
    uint64_t slot = lane->reserved_slots + kind - INTERRUPT_SOFT;
    const struct call_event *room = lane->reserved_slots ? window_at(&marker->window, slot) : NULL;
    const struct interrupt_mark *outer = innermost(lane);
    if (!room || room->kind != CALL_NOTHING || lane->reserved_level != lane->level ||
        (outer && outer->begin > slot))
        return 0;
    if (take_back(marker, lane->partials[kind].begin))
        take_back(marker, lane->partials[kind].end);
    lane->partials[kind].begin = slot;
    lane->partials[kind].end = 0;
    lane->only_interrupts = true;
    return slot;
}

static struct interrupt_mark *begin(struct marker *marker, struct mark_lane *lane, enum interrupt_kind kind,
                                    const struct sighting *next)
{
    bool partial = began_earlier(lane, kind, next);
    uint64_t slot = partial ? claim_reserved_slot(marker, lane, kind) : 0;
    if ((!slot && next->is_late) || lane->marks.count == MOST_NESTED)
        return NULL;
    if (!slot) {
        slot = marker->window.next;
        marker_add(marker, lane, CALL_NOTHING, NO_NAME, next->time);
        lane->reserved_slots =
            lane->only_interrupts || lane->level != lane->reserved_level ? lane->reserved_slots : 0;
    }
    struct call_event *event = window_at(&marker->window, slot);
    event->kind = CALL_INTERRUPT_BEGIN;
    event->interrupt = kind;
    event->cut = partial;
    return vector_push(
        &lane->marks,
        (struct interrupt_mark){
            .kind = kind, .level = lane->level, .begin = slot, .partial = partial, .first_instant = NO_TIME});
}

/* The interrupt that a record with a telling name belongs to; NULL if it begins one. */
static struct interrupt_mark *owner_of(struct mark_lane *lane, enum kernel_role role)
{
    struct interrupt_mark *mark = innermost(lane);
    if (role_interrupt(role) != INTERRUPT_HARD)
        return find_kind(lane, role_interrupt(role));
    if (!mark || mark->kind != INTERRUPT_HARD)
        return mark && mark->kind == INTERRUPT_NMI ? mark : NULL;
    if (role == ROLE_CLOSER || role == ROLE_HARD_EXIT)
        return mark;
    if (role == ROLE_OPENER && mark->end) {
        lane->marks.count--;
        return NULL;
    }
    return mark->closer_level ? NULL : mark;
}

static void set_label(struct marker *marker, struct interrupt_mark *mark, uint32_t label,
                      enum label_rank rank)
{
    struct call_event *event = window_at(&marker->window, mark->begin);
    mark->label = label;
    mark->label_rank = rank;
    if (event)
        event->name = label;
}

static void learn_label(struct marker *marker, struct interrupt_mark *mark, const struct sighting *next)
{
    struct call_source *source = marker->source;
    enum kernel_role role = next->role;
    if (mark->kind == INTERRUPT_SOFT) {
        mark->vectors |= softirq_vector_bit(source->names.items[next->name].text, next->fields);
        set_label(marker, mark, softirq_label(source, mark->vectors), RANK_HANDLER);
    } else if (role == ROLE_HARD_ENTRY || role == ROLE_NMI_DONE || (role == ROLE_HARD_EXIT && !mark->label)) {
        set_label(marker, mark, tracepoint_label(source, next->name, next->fields), RANK_TRACEPOINT);
    } else if ((role == ROLE_HANDLER || role == ROLE_NMI) && mark->label_rank <= RANK_HANDLER) {
        set_label(marker, mark, handler_label(source, next->name), RANK_HANDLER);
    }
}

static void learn_progress(const struct mark_lane *lane, struct interrupt_mark *mark,
                           const struct sighting *next)
{
    switch (next->role) {
    case ROLE_OPENER:
        mark->awaits_closer = mark->level == lane->level;
        return;
    case ROLE_CLOSER:
        mark->closer_level = lane->level + 1;
        mark->spent = true;
        return;
    case ROLE_SOFTIRQ:
        mark->spent = true;
        return;
    case ROLE_HARD_ENTRY:
    case ROLE_SOFT_ENTRY:
        mark->open_tracepoints++;
        break;
    case ROLE_HARD_EXIT:
    case ROLE_SOFT_EXIT:
        /* In a function graph, the rest of a handler that was under way follows at this level. */
        mark->awaits_closer |=
            mark->partial && next->role == ROLE_HARD_EXIT && !next->flags && !lane->is_fresh;
        mark->open_tracepoints -= mark->open_tracepoints > 0;
        break;
    case ROLE_NMI_DONE:
        mark->first_instant =
            MIN(mark->first_instant,
                next->time - MIN(ftrace_field_number(next->fields, "delta_ns: ") + 1, next->time));
        break;
    default:
        break;
    }
    mark->last_body = next->name;
}

static void follow_name(struct marker *marker, struct mark_lane *lane, const struct sighting *next)
{
    enum interrupt_kind kind = role_interrupt(next->role);
    bool denied = next->role == ROLE_ACTION && next->flags && !(next->flags & FTRACE_SOFTIRQ);
    struct interrupt_mark *mark =
        kind && !denied ? owner_of(lane, next->role) ?: begin(marker, lane, kind, next) : NULL;
    if (mark && mark->kind == kind) {
        if (next->role != ROLE_SOFTIRQ)
            learn_label(marker, mark, next);
        learn_progress(lane, mark, next);
    }
}

static void follow_flag(struct marker *marker, struct mark_lane *lane, enum interrupt_kind kind,
                        const struct sighting *next)
{
    const struct interrupt_mark *mark = innermost(lane);
    if (next->flags & flag_of[kind] && role_interrupt(next->role) != kind &&
        (kind == INTERRUPT_SOFT ? !find_kind(lane, kind) : !mark || mark->kind < kind))
        begin(marker, lane, kind, next);
}

void marks_before(struct marker *marker, struct mark_lane *lane, const struct sighting *next)
{
    resume_or_settle(marker, lane, next);
    follow_flag(marker, lane, INTERRUPT_SOFT, next);
    follow_name(marker, lane, next);
    follow_flag(marker, lane, INTERRUPT_HARD, next);
    follow_flag(marker, lane, INTERRUPT_NMI, next);
    struct interrupt_mark *mark = innermost(lane);
    lane->only_interrupts &= mark != NULL;
    if (!mark)
        return;
    /* A hard interrupt that was under way inside this softirq is another than one around it. */
    if (next->is_late && mark->kind == INTERRUPT_SOFT)
        lane->partials[INTERRUPT_HARD].begin = 0;
    if (next->is_dispatched && next->role == ROLE_NONE && mark->kind == INTERRUPT_HARD && !mark->partial &&
        mark->label_rank < RANK_DEVICE)
        set_label(marker, mark, next->name, RANK_DEVICE);
    if (next->is_instant && next->time != NO_TIME) {
        mark->first_instant = MIN(mark->first_instant, next->time);
        mark->last_instant = next->time;
    }
}

void marks_after(struct marker *marker, struct mark_lane *lane, bool cut)
{
    for (size_t i = lane->marks.count; i--;) {
        struct interrupt_mark *mark = &lane->marks.items[i];
        if (mark->closer_level > lane->level)
            mark->closer_level = 0;
        if (mark->level != lane->level)
            return;
        if (mark->end)
            continue;
        mark->end = marker->window.next;
        if (lane->partials[mark->kind].begin == mark->begin)
            lane->partials[mark->kind].end = mark->end;
        struct call_event *event = marker_add(marker, lane, CALL_INTERRUPT_END, mark->label, lane->time);
        event->duration = subtract_saturating(mark->last_instant, mark->first_instant);
        event->cut = cut;
    }
}

uint32_t marks_level_for_stranger(const struct mark_lane *lane, const struct sighting *next)
{
    bool begins_hard = next->role == ROLE_OPENER || next->role == ROLE_HANDLER;
    bool is_soft = role_interrupt(next->role) == INTERRUPT_SOFT || next->flags & FTRACE_SOFTIRQ;
    bool interrupts = begins_hard || is_soft || next->role == ROLE_NMI || next->flags & ~FTRACE_HAS_FLAGS;
    uint32_t level = lane->level;
    for (size_t i = lane->marks.count; i--;) {
        const struct interrupt_mark *mark = &lane->marks.items[i];
        bool is_below = next->flags & FTRACE_NMI ? mark->kind != INTERRUPT_NMI
                        : mark->kind == INTERRUPT_SOFT
                            ? is_soft && (begins_hard || next->flags & FTRACE_HARDIRQ)
                            : is_soft && mark->closer_level && !find_kind(lane, INTERRUPT_SOFT);
        if (is_below)
            return level;
        /* handle_softirqs and irq_exit call through functions that are not traced. */
        if (mark->kind == INTERRUPT_SOFT ? is_soft && next->role != ROLE_SOFTIRQ
                                         : mark->closer_level && !interrupts && next->role == ROLE_IDLE_CHECK)
            return MIN(level, mark->kind == INTERRUPT_SOFT ? mark->level + mark->spent : mark->closer_level);
        level = mark->level;
        if (judge(lane, mark, next) != ENDED)
            return level;
    }
    return interrupts ? level : 0;
}
