#include "trace/ftrace/interrupt_marks.h"

#include "base/clock.h"
#include "format/ftrace_text.h"

/* A name from a source of higher rank replaces one of lower rank. */
enum label_rank { RANK_NONE, RANK_HANDLER, RANK_DEVICE, RANK_TRACEPOINT };
enum verdict { ENDED, UNDECIDED, CONTINUES };
enum { MOST_NESTED = 16 }; /* an arbitrary limit, which bounds the work on a damaged trace */
/*
 * A filtered trace may hold nothing but records with interrupt flags. Those further apart than this belong to
 * different interrupts. The value was chosen by judgement, not measured.
 */
#define LONGEST_PAUSE (500 * MICROSECOND)

static const uint8_t flag_of[] = {0, FTRACE_SOFTIRQ, FTRACE_HARDIRQ, FTRACE_NMI};

uint64_t marks_reserve_slots(struct marker *marker, struct task_position *task)
{
    task->reserved_slots = marker->window.next;
    task->reserved_level = task->level;
    task->is_fresh = true;
    task->only_interrupts = false;
    for (int kind = INTERRUPT_SOFT; kind < INTERRUPT_KINDS; kind++) {
        marker_add(marker, task, CALL_NOTHING, NO_NAME, NO_TIME);
        task->partials[kind].begin = 0;
    }
    return task->reserved_slots;
}

static struct interrupt_mark *innermost(const struct task_position *task)
{
    return task->marks.count ? vector_last(&task->marks) : NULL;
}

void marks_forget_ended(struct task_position *task, uint32_t level)
{
    while (task->marks.count && innermost(task)->level >= level && innermost(task)->end)
        task->marks.count--;
}

void marks_cut_off(struct marker *marker, struct task_position *task)
{
    vector_each(mark, &task->marks) {
        struct call_event *end = mark->end ? window_at(&marker->window, mark->end) : NULL;
        if (end && mark->has_irq_enter && !mark->in_last_member)
            end->truncated = true;
    }
    task->marks.count = 0;
}

static bool erase_event(struct marker *marker, uint64_t slot)
{
    struct call_event *event = window_at(&marker->window, slot);
    if (event)
        event->kind = CALL_NOTHING;
    return event;
}

static enum verdict judge_by_flags(const struct task_position *task, const struct interrupt_mark *mark,
                                   const struct record_evidence *next)
{
    bool expects_more = mark->awaits_irq_exit || mark->open_tracepoints;
    if (!next->flags || (next->flags & FTRACE_NMI && mark->kind != INTERRUPT_NMI))
        return expects_more ? UNDECIDED : ENDED;
    bool paused = next->time != NO_TIME && subtract_saturating(next->time, task->time) > LONGEST_PAUSE;
    return next->flags & flag_of[mark->kind] && (expects_more || mark->partial || !paused) ? CONTINUES
                                                                                           : ENDED;
}

/* Whether the next record at its level belongs to an interrupt. */
static enum verdict judge(const struct task_position *task, const struct interrupt_mark *mark,
                          const struct record_evidence *next)
{
    if (mark->in_last_member)
        return ENDED;
    if (next->role == ROLE_SOFTIRQ_TAIL && mark->kind == INTERRUPT_SOFT && mark->partial && !next->flags)
        return CONTINUES;
    if (role_interrupt(next->role) != mark->kind)
        return judge_by_flags(task, mark, next);
    bool is_new_body = next->name != mark->last_body;
    switch (next->role) {
    case ROLE_IRQ_ENTER:
    case ROLE_SOFTIRQ:
        return ENDED;
    case ROLE_HANDLER:
    case ROLE_HARD_ENTRY:
        return !mark->last_body || (mark->open_tracepoints && is_new_body) ||
                       (mark->awaits_irq_exit && next->flags)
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

/*
 * Decides whether the interrupts that may have ended with the previous record did end, or continue with
 * this one.
 */
static void continue_or_end(struct marker *marker, struct task_position *task,
                            const struct record_evidence *next)
{
    for (struct interrupt_mark *mark; (mark = innermost(task)) && mark->end && mark->level == task->level;) {
        enum verdict verdict = window_at(&marker->window, mark->end) ? judge(task, mark, next) : ENDED;
        if (verdict == ENDED) {
            task->marks.count--;
            continue;
        }
        for (size_t i = task->marks.count; verdict == CONTINUES && i--;) {
            mark = &task->marks.items[i];
            if (mark->level == task->level && erase_event(marker, mark->end))
                mark->end = 0;
        }
        return;
    }
}

static struct interrupt_mark *find_kind(const struct task_position *task, enum interrupt_kind kind)
{
    for (size_t i = task->marks.count; i--;)
        if (task->marks.items[i].kind == kind)
            return &task->marks.items[i];
    return NULL;
}

/* Whether this record shows that its interrupt began before the reserved slots. */
static bool began_earlier(const struct task_position *task, enum interrupt_kind kind,
                          const struct record_evidence *next)
{
    if (next->is_late)
        return true;
    if (role_interrupt(next->role) != kind)
        return task->is_fresh && !task->was_switched_to;
    return next->role == ROLE_IRQ_EXIT || next->role == ROLE_HARD_EXIT || next->role == ROLE_SOFT_EXIT ||
           (next->role == ROLE_ACTION && task->only_interrupts);
}

/*
 * Returns the reserved slot for an interrupt that began earlier, or 0 if there is none. If a shorter
 * interrupt of this kind was assumed before, it is erased.
 */
static uint64_t claim_reserved_slot(struct marker *marker, struct task_position *task,
                                    enum interrupt_kind kind)
{
    uint64_t slot = task->reserved_slots + kind - INTERRUPT_SOFT;
    const struct call_event *room = task->reserved_slots ? window_at(&marker->window, slot) : NULL;
    const struct interrupt_mark *outer = innermost(task);
    if (!room || room->kind != CALL_NOTHING || task->reserved_level != task->level ||
        (outer && outer->begin > slot))
        return 0;
    if (erase_event(marker, task->partials[kind].begin))
        erase_event(marker, task->partials[kind].end);
    task->partials[kind].begin = slot;
    task->partials[kind].end = 0;
    task->only_interrupts = true;
    return slot;
}

static struct interrupt_mark *begin(struct marker *marker, struct task_position *task,
                                    enum interrupt_kind kind, const struct record_evidence *next)
{
    bool partial = began_earlier(task, kind, next);
    uint64_t slot = partial ? claim_reserved_slot(marker, task, kind) : 0;
    if ((!slot && next->is_late) || task->marks.count == MOST_NESTED)
        return NULL;
    if (!slot) {
        slot = marker->window.next;
        marker_add(marker, task, CALL_NOTHING, NO_NAME, next->time);
        task->reserved_slots =
            task->only_interrupts || task->level != task->reserved_level ? task->reserved_slots : 0;
    }
    struct call_event *event = window_at(&marker->window, slot);
    event->kind = CALL_INTERRUPT_BEGIN;
    event->interrupt = kind;
    event->truncated = partial;
    return vector_push(
        &task->marks,
        (struct interrupt_mark){
            .kind = kind, .level = task->level, .begin = slot, .partial = partial, .first_instant = NO_TIME});
}

/*
 * For a record whose name marks it as part of an interrupt: the interrupt that it belongs to, or NULL if
 * it begins one.
 */
static struct interrupt_mark *owner_of(struct task_position *task, enum kernel_role role)
{
    struct interrupt_mark *mark = innermost(task);
    if (role_interrupt(role) != INTERRUPT_HARD)
        return find_kind(task, role_interrupt(role));
    if (!mark || mark->kind != INTERRUPT_HARD)
        return mark && mark->kind == INTERRUPT_NMI ? mark : NULL;
    if (role == ROLE_IRQ_EXIT || role == ROLE_HARD_EXIT)
        return mark;
    if (role == ROLE_IRQ_ENTER && mark->end) {
        task->marks.count--;
        return NULL;
    }
    return mark->irq_exit_level ? NULL : mark;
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

static void learn_label(struct marker *marker, struct interrupt_mark *mark,
                        const struct record_evidence *next)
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

/* The second label is that of `trace-cmd report -R`. A missing field is the largest number. */
static uint64_t nmi_duration(struct bytes fields)
{
    return MIN(ftrace_field_number(fields, "delta_ns: "), ftrace_field_number(fields, "delta_ns="));
}

static void learn_progress(const struct task_position *task, struct interrupt_mark *mark,
                           const struct record_evidence *next)
{
    switch (next->role) {
    case ROLE_IRQ_ENTER:
        mark->awaits_irq_exit = mark->level == task->level;
        mark->has_irq_enter = true;
        return;
    case ROLE_IRQ_EXIT:
        mark->irq_exit_level = task->level + 1;
        mark->in_last_member = true;
        return;
    case ROLE_SOFTIRQ:
        mark->in_last_member = true;
        return;
    case ROLE_HARD_ENTRY:
    case ROLE_SOFT_ENTRY:
        mark->open_tracepoints++;
        break;
    case ROLE_HARD_EXIT:
    case ROLE_SOFT_EXIT:
        /* In a function graph, the rest of a handler that was under way follows at this level. */
        mark->awaits_irq_exit |=
            mark->partial && next->role == ROLE_HARD_EXIT && !next->flags && !task->is_fresh;
        mark->open_tracepoints -= mark->open_tracepoints > 0;
        break;
    case ROLE_NMI_DONE:
        mark->first_instant =
            MIN(mark->first_instant, next->time - MIN(nmi_duration(next->fields) + 1, next->time));
        break;
    default:
        break;
    }
    mark->last_body = next->name;
}

static void follow_name(struct marker *marker, struct task_position *task, const struct record_evidence *next)
{
    enum interrupt_kind kind = role_interrupt(next->role);
    bool denied = next->role == ROLE_ACTION && next->flags && !(next->flags & FTRACE_SOFTIRQ);
    struct interrupt_mark *mark =
        kind && !denied ? owner_of(task, next->role) ?: begin(marker, task, kind, next) : NULL;
    if (mark && mark->kind == kind) {
        if (next->role != ROLE_SOFTIRQ)
            learn_label(marker, mark, next);
        learn_progress(task, mark, next);
    }
}

static void follow_flag(struct marker *marker, struct task_position *task, enum interrupt_kind kind,
                        const struct record_evidence *next)
{
    const struct interrupt_mark *mark = innermost(task);
    if (next->flags & flag_of[kind] && role_interrupt(next->role) != kind &&
        (kind == INTERRUPT_SOFT ? !find_kind(task, kind) : !mark || mark->kind < kind))
        begin(marker, task, kind, next);
}

void marks_before(struct marker *marker, struct task_position *task, const struct record_evidence *next)
{
    continue_or_end(marker, task, next);
    follow_flag(marker, task, INTERRUPT_SOFT, next);
    follow_name(marker, task, next);
    follow_flag(marker, task, INTERRUPT_HARD, next);
    follow_flag(marker, task, INTERRUPT_NMI, next);
    struct interrupt_mark *mark = innermost(task);
    task->only_interrupts &= mark != NULL;
    if (!mark)
        return;
    /*
     * A hard interrupt that was running inside this softirq is not the same as one that encloses the softirq.
     */
    if (next->is_late && mark->kind == INTERRUPT_SOFT)
        task->partials[INTERRUPT_HARD].begin = 0;
    if (next->is_dispatched && next->role == ROLE_NONE && mark->kind == INTERRUPT_HARD && !mark->partial &&
        mark->label_rank < RANK_DEVICE)
        set_label(marker, mark, next->name, RANK_DEVICE);
    if (next->is_instant && next->time != NO_TIME) {
        mark->first_instant = MIN(mark->first_instant, next->time);
        mark->last_instant = next->time;
    }
}

void marks_after(struct marker *marker, struct task_position *task, bool truncated)
{
    for (size_t i = task->marks.count; i--;) {
        struct interrupt_mark *mark = &task->marks.items[i];
        if (mark->irq_exit_level > task->level)
            mark->irq_exit_level = 0;
        if (mark->level != task->level)
            return;
        if (mark->end)
            continue;
        mark->end = marker->window.next;
        if (task->partials[mark->kind].begin == mark->begin)
            task->partials[mark->kind].end = mark->end;
        struct call_event *event = marker_add(marker, task, CALL_INTERRUPT_END, mark->label, task->time);
        event->duration = subtract_saturating(mark->last_instant, mark->first_instant);
        event->truncated = truncated;
    }
}

uint32_t marks_level_without_caller(const struct task_position *task, const struct record_evidence *next)
{
    bool begins_hard = next->role == ROLE_IRQ_ENTER || next->role == ROLE_HANDLER;
    bool is_soft = role_interrupt(next->role) == INTERRUPT_SOFT || next->flags & FTRACE_SOFTIRQ;
    bool interrupts = begins_hard || is_soft || next->role == ROLE_NMI || next->flags & ~FTRACE_HAS_FLAGS;
    uint32_t level = task->level;
    for (size_t i = task->marks.count; i--;) {
        const struct interrupt_mark *mark = &task->marks.items[i];
        bool is_below; /* The record belongs to another interrupt, nested in this one. */
        if (next->flags & FTRACE_NMI)
            is_below = mark->kind != INTERRUPT_NMI;
        else if (mark->kind == INTERRUPT_SOFT)
            is_below = is_soft && (begins_hard || next->flags & FTRACE_HARDIRQ);
        else
            is_below = is_soft && mark->irq_exit_level && !find_kind(task, INTERRUPT_SOFT);
        if (is_below)
            return level;
        /* handle_softirqs and irq_exit call through functions that are not traced. */
        if (mark->kind == INTERRUPT_SOFT
                ? is_soft && next->role != ROLE_SOFTIRQ
                : mark->irq_exit_level && !interrupts && next->role == ROLE_IDLE_CHECK)
            return MIN(level, mark->kind == INTERRUPT_SOFT ? mark->level + mark->in_last_member
                                                           : mark->irq_exit_level);
        level = mark->level;
        if (judge(task, mark, next) != ENDED)
            return level;
    }
    return interrupts ? level : 0;
}
