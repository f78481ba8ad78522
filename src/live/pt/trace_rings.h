/*
 * Maps the AUX buffers of a session's Intel PT event, and copies the trace into a recording. A zeroed struct
 * means that there is no such event.
 */
#pragma once

#include "format/pt_info.h"
#include "kernel/events/aux_ring.h"
#include "live/record/recording_file.h"

struct trace_ring {
    struct aux_ring aux; /* The event set owns its descriptor. */
    int32_t tid, cpu;
    int watched;               /* The descriptor that wakes the run loop, or -1 once its thread has exited. */
    struct side_band last_aux; /* The latest AUX record. Its event is NULL if there was none. */
};

struct trace_rings {
    struct session *session;
    size_t event;                    /* The index of the Intel PT event. */
    VECTOR(struct trace_ring) rings; /* There is one for each CPU, or one for each thread. */
    struct pt_info info;
    struct output bytes; /* Room for the trace on its way to the file. */
    uint64_t written;    /* The bytes of trace in the current file. */
};

/* Checks the options that concern a trace, and fills in their defaults. Call it before session_open. */
bool trace_rings_plan(struct sampling_options *options, struct error *error);
/* Maps the buffers. Call it before the events are enabled. Close the rings even if this fails. */
bool trace_rings_open(struct trace_rings *trace, struct session *session, struct error *error);
void trace_rings_close(struct trace_rings *trace);

/* Writes the AUXTRACE_INFO record that a file needs before any trace. */
void trace_rings_begin_file(struct trace_rings *trace, struct recording_file *file);
/*
 * Writes the new AUX records and the new trace. With --snapshot, the trace is written only if `snapshot` is
 * set.
 */
bool trace_rings_drain(struct trace_rings *trace, struct recording_file *file, bool snapshot,
                       struct error *error);
