/*
 * Joins the trace data of several records into streams. A stream is a sequence of trace bytes with no
 * loss in it.
 */
#pragma once

#include "base/output.h"
#include "base/vector.h"
#include "format/perf_file.h"

struct pt_part {
    uint64_t start; /* its offset in the stream */
    struct bytes data;
};

struct pt_stream {
    VECTOR(struct pt_part) parts;
    uint64_t size;
    uint64_t reference; /* a TSC value from about its time, or 0 */
    uint64_t aux_end;   /* where it ends in the kernel's buffer */
    bool after_loss;    /* Trace data were lost just before it. */
    int32_t pid, tid;   /* the task of a thread's trace or a sample's; else NO_TASK */
};
typedef VECTOR(struct pt_stream) pt_streams;

/*
 * Adds the next record of a continuous trace. `losses` are the sorted offsets at which the kernel's
 * buffer was full.
 */
void pt_streams_continue(pt_streams *streams, const struct auxtrace *record, const u64_vector *losses);
/* Adds a snapshot of the kernel's buffer, without the part that the previous snapshot already had. */
void pt_streams_add_snapshot(pt_streams *streams, const struct auxtrace *record);
/* Replaces `out` by part of the stream. */
void pt_stream_copy(const struct pt_stream *stream, uint64_t start, uint64_t end, struct output *out);
/* The first PSB packet from `offset` on that lies within one part, or the stream's size. */
uint64_t pt_stream_find_psb(const struct pt_stream *stream, uint64_t offset);
/* Gives back the memory of a part of the stream. The file must be a view from file_map. */
void pt_stream_release(const struct pt_stream *stream, uint64_t start, uint64_t end);
