#include "model/tasks/command_span.h"

void command_span_add(struct command_span *span, const struct side_band *record)
{
    if (record->type == PERF_RECORD_COMM && !span->has_started) {
        span->pid = span->pid ?: record->pid;
        span->follows_others |= record->pid != span->pid;
        span->has_started = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    } else if (record->type == PERF_RECORD_EXIT && span->has_started) {
        span->has_exited |= record->tid == span->pid;
    }
}

bool command_span_is_whole(const struct command_span *span, const struct events *events)
{
    bool tracks_from_exec = false, samples_from_exec = false;
    vector_each(each, &events->list) {
        const struct perf_event_attr *attr = &(*each)->attr;
        /* With --overwrite, the oldest samples are gone. */
        if (attr->write_backward)
            return false;
        if (attr_is_dummy(attr))
            tracks_from_exec |= attr->enable_on_exec;
        else
            samples_from_exec |= attr->enable_on_exec;
    }
    /* With --delay, only perf's dummy event starts at the exec. */
    bool starts_late = tracks_from_exec && !samples_from_exec;
    return span->has_exited && !span->follows_others && !starts_late;
}
