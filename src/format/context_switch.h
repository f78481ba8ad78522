/*
 * Decodes context switches. The kernel reports them in three forms: PERF_RECORD_SWITCH records, the data of
 * the sched_switch tracepoint, and that tracepoint's text in a trace.
 */
#pragma once

#include "format/side_band.h"
#include "format/tracepoint/tracepoints.h"

/* An id is NO_TASK where the form does not give it. */
struct switched_task {
    int32_t pid, tid;
};

struct context_switch {
    struct switched_task previous; /* the task that left the CPU */
    struct switched_task next;     /* the task that got it */
    struct bytes next_name;        /* Only the tracepoint's data have it. */
    /* Records come in pairs: one as `previous` is switched out, and one as `next` is switched in. */
    bool is_switch_out;
    bool is_preemption; /* `previous` was still runnable. Only a switch-out record says so. */
    bool names_both;    /* It is a CPU-wide record, which names the other task too. */
};

/* Decodes a PERF_RECORD_SWITCH or PERF_RECORD_SWITCH_CPU_WIDE record. */
struct context_switch context_switch_from_record(const struct side_band *record);

/* Where one kernel's sched_switch keeps its fields. */
struct sched_switch_layout {
    struct tracepoint_field next_tid, next_name;
};

struct sched_switch_layout sched_switch_layout_find(struct tracepoints *tracepoints, uint64_t id);
/* These two read only the next task, which is all that their callers need. */
struct context_switch context_switch_from_tracepoint(const struct sched_switch_layout *layout,
                                                     struct bytes data, bool swapped);
struct context_switch context_switch_from_text(struct bytes fields);
