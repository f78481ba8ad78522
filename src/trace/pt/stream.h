/* Trace bytes that follow each other without loss, though the file holds them in several records. */
#pragma once

#include "base/output.h"
#include "base/vector.h"
#include "format/perf_file.h"

struct pt_part {
    uint64_t start; /* in the stream */
    struct bytes data;
};

struct pt_stream {
    VECTOR(struct pt_part) parts;
    uint64_t size;
    uint64_t reference; /* a TSC value from about its time, or 0 */
    uint64_t aux_end;   /* where it ends in the kernel's buffer */
    bool after_loss;
    int32_t pid, tid; /* of a thread's trace or a sample's; else NO_TASK */
};
typedef VECTOR(struct pt_stream) pt_streams;

/* Adds the next record of a whole trace. `losses` are the sorted places where the kernel ran out of room. */
void pt_streams_continue(pt_streams *streams, const struct auxtrace *record, const u64_vector *losses);
/* Adds a copy of the kernel's buffer, less what the copy before it held already. */
void pt_streams_add_snapshot(pt_streams *streams, const struct auxtrace *record);
/* Replaces `out` by part of the stream. */
void pt_stream_copy(const struct pt_stream *stream, uint64_t start, uint64_t end, struct output *out);
/* The first PSB packet from `offset` on that lies within one part, or the stream's size. */
uint64_t pt_stream_find_psb(const struct pt_stream *stream, uint64_t offset);
/* Gives back the memory behind a stretch; the file must be a view from file_map. */
void pt_stream_release(const struct pt_stream *stream, uint64_t start, uint64_t end);
