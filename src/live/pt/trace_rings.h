/* The buffers of a session's Intel PT event, and their way into a recording. All zeroes is "no trace". */
#pragma once

#include "format/pt_info.h"
#include "kernel/events/aux_ring.h"
#include "live/record/recording_file.h"

struct trace_ring {
    struct aux_ring aux; /* borrows its descriptor */
    int32_t tid, cpu;
    int watched;               /* The descriptor that wakes the run loop, or -1 once its thread has exited. */
    struct side_band last_aux; /* the latest AUX record; its event is NULL if there was none */
};

struct trace_rings {
    struct session *session;
    size_t event;
    VECTOR(struct trace_ring) rings; /* one for each CPU, or for each thread */
    struct pt_info info;
    struct output bytes;
    uint64_t written; /* to the current file */
};

/* Before the session opens: checks the options that concern a trace, and completes them. */
bool trace_rings_plan(struct sampling_options *options, struct error *error);
/* Before the session's events are enabled. Close the rings even if this fails. */
bool trace_rings_open(struct trace_rings *trace, struct session *session, struct error *error);
void trace_rings_close(struct trace_rings *trace);

/* Describes the trace to a file that is to hold it. */
void trace_rings_begin_file(struct trace_rings *trace, struct recording_file *file);
/* Writes what is new; in snapshot mode only the records about the trace, unless `snapshot` is set. */
bool trace_rings_drain(struct trace_rings *trace, struct recording_file *file, bool snapshot,
                       struct error *error);
