/*
 * Indexes the Intel PT data of a recording. Each CPU or thread has a queue of streams, and each stream is
 * split at PSB packets into pieces that can be decoded independently. The splits depend only on the
 * trace, not on the number of cores.
 */
#pragma once

#include "format/pt_info.h"
#include "trace/pt/clock.h"
#include "trace/pt/kernel_code.h"
#include "trace/pt/stream.h"

/* This many bytes are assumed to be enough for a whole PSB header. */
enum { PSB_HEADER_ROOM = 256 };

/* From `time` on, this task runs. */
struct pt_switch {
    uint64_t time;
    int32_t pid, tid;
};

struct pt_queue {
    int32_t cpu; /* NO_CPU for a thread's */
    pt_streams streams;
    VECTOR(struct pt_switch) switches;
    u64_vector losses; /* the offsets at which the kernel's buffer was full */
};

struct pt_piece {
    uint64_t time, end_time; /* the end is UINT64_MAX for a stream's last */
    uint64_t start, end;     /* in the stream */
    const struct pt_stream *stream;
    uint32_t queue;
};

/* The most precise kind of timing packet that the trace has. */
enum pt_timing { TIMING_NONE, TIMING_TSC, TIMING_MTC, TIMING_CYC };

struct pt_trace {
    struct recording *recording;
    const struct event *event;
    struct pt_info info;
    struct pt_clock_rates rates;
    enum pt_timing timing;
    bool has_branches; /* Control flow was traced. If not, the trace has only PTWRITE, power and timing
                          packets. */
    uint64_t size;
    VECTOR(struct pt_queue) queues;
    VECTOR(struct pt_piece) pieces; /* by time, and within a queue in its order */
    struct kernel_code kernel_code;
};

static inline bool recording_has_pt(const struct recording *recording)
{
    return recording->file.auxtrace_type == AUXTRACE_INTEL_PT;
}

/* Whether this build has the libraries to decode. */
bool pt_is_decodable(void);
/* Widens the recording's times to the trace's. The recording must outlive the trace. */
struct pt_trace *pt_trace_open(struct recording *recording, struct error *error);
void pt_trace_close(struct pt_trace *trace);

static inline void pt_trace_release(struct pt_trace **trace)
{
    pt_trace_close(*trace);
}

/* The events' time at a TSC value; 0 if either is unknown. */
static inline uint64_t pt_trace_time(const struct pt_trace *trace, uint64_t ticks)
{
    return ticks && trace->timing ? trace->info.time_zero + pt_info_duration(&trace->info, ticks) : 0;
}

/*
 * The time at which to look up tasks and mappings, for a time in the trace. If the trace and the records
 * have no common clock, the latest state is the best guess.
 */
static inline uint64_t pt_trace_order_time(const struct pt_trace *trace, uint64_t time)
{
    return time && !trace->recording->ordered_by_position ? time : UINT64_MAX;
}

/* The nanoseconds between timing packets; 0 if they come at no fixed rate. */
uint64_t pt_trace_resolution(const struct pt_trace *trace);
/*
 * The nanoseconds between MTC packets. Only they come while the core's clock is stopped, as it is during
 * a frequency change.
 */
uint64_t pt_trace_mtc_period(const struct pt_trace *trace);
/* The period of the TSC on the machine that was traced. */
double pt_trace_ns_per_tick(const struct pt_trace *trace);
