#include "analysis/jitter/switch_log.h"

#include "base/clock.h"
#include "base/sort.h"

/*
 * The records of one context switch lie at most this far apart. The value was chosen by judgement, not
 * measured.
 */
#define ONE_SWITCH (20 * MICROSECOND)
/* These limits were chosen by judgement. They bound the memory of a log, and the work for one wait. */
enum { KEPT_SWITCHES = 4096, MOST_TASKS_IN_WAIT = 256 };

void switch_log_add(struct switch_log *log, struct logged_switch next)
{
    struct logged_switch *last = log->switches.count ? vector_last(&log->switches) : NULL;
    bool is_same_switch =
        last && (last->is_named ? next.tid && last->tid == next.tid : next.time <= last->time + ONE_SWITCH);
    if (is_same_switch) {
        next.time = last->time;
        *last = next;
        return;
    }
    if (log->switches.count == 2 * KEPT_SWITCHES)
        vector_splice(&log->switches, 0, KEPT_SWITCHES, 0);
    vector_push(&log->switches, next);
}

void switch_log_mark(const struct switch_log *log, struct jitter *jitter, struct cpu_wait wait,
                     mark_vector *marks)
{
    size_t before = vector_count_up_to(&log->switches, time, wait.start), first = marks->count;
    size_t end = vector_count_up_to(&log->switches, time, wait.end);
    struct mark unnamed = {.time = wait.start,
                           .type = MARK_TASK,
                           .cause = jitter_cause(jitter, CAUSE_TASK, EVIDENCE_TRACED, UNNAMED_TASK)};
    if (!before)
        vector_push(marks, unnamed);
    for (size_t i = before ? before - 1 : 0; i < end; i++) {
        const struct logged_switch *task = &log->switches.items[i];
        if (task->tid == wait.tid)
            continue;
        struct mark mark = unnamed;
        mark.time = marks->count == first ? wait.start : task->time;
        if (marks->count - first == MOST_TASKS_IN_WAIT) {
            vector_push(marks, mark);
            break;
        }
        if (task->is_named)
            mark.cause = task->is_idle && wait.idle_cause ? wait.idle_cause : task->cause;
        /* If a mark has a tid, the attribution checks the length against that task's CPU time. */
        mark.tid = task->is_exact ? 0 : task->tid;
        vector_push(marks, mark);
    }
    if (marks->count == first)
        vector_push(marks, unnamed);
}

void switch_log_free(struct switch_log *log)
{
    vector_free(&log->switches);
}
