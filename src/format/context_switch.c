#include "format/context_switch.h"

#include "format/ftrace_text.h"

static const struct switched_task unknown_task = {.pid = NO_TASK, .tid = NO_TASK};

struct context_switch context_switch_from_record(const struct side_band *record)
{
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool names_both = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    struct switched_task own = {.pid = record->pid, .tid = record->tid}, other = unknown_task;
    if (names_both)
        other = (struct switched_task){.pid = record->other.pid, .tid = record->other.tid};
    return (struct context_switch){.previous = is_out ? own : other,
                                   .next = is_out ? other : own,
                                   .is_switch_out = is_out,
                                   .is_preemption =
                                       is_out && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
                                   .names_both = names_both};
}

struct sched_switch_layout sched_switch_layout_find(struct tracepoints *tracepoints, uint64_t id)
{
    return (struct sched_switch_layout){.next_tid = tracepoints_field(tracepoints, id, "next_pid"),
                                        .next_name = tracepoints_field(tracepoints, id, "next_comm")};
}

static struct context_switch switch_to(uint64_t tid, struct bytes name)
{
    return (struct context_switch){.previous = unknown_task,
                                   .next = {.pid = NO_TASK, .tid = tid <= INT32_MAX ? (int32_t)tid : NO_TASK},
                                   .next_name = name};
}

struct context_switch context_switch_from_tracepoint(const struct sched_switch_layout *layout,
                                                     struct bytes data, bool swapped)
{
    int64_t tid = layout->next_tid.size ? tracepoint_number(layout->next_tid, data, swapped) : NO_TASK;
    return switch_to((uint64_t)tid, tracepoint_text(layout->next_name, data, swapped));
}

struct context_switch context_switch_from_text(struct bytes fields)
{
    uint64_t tid = ftrace_field_number(fields, "next_pid=");
    /* trace-cmd prints "prev:1 [120] S ==> next:2 [120]". */
    struct bytes next = tid == FTRACE_UNKNOWN ? ftrace_field_rest(fields, "==> ") : (struct bytes){0};
    const uint8_t *colon = next.size ? memrchr(next.data, ':', next.size) : NULL;
    if (colon)
        tid = ftrace_field_number(
            (struct bytes){.data = colon, .size = (size_t)(next.data + next.size - colon)}, ":");
    return switch_to(tid, (struct bytes){0});
}
