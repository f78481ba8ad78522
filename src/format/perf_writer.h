/*
 * Writing perf.data, as a file or in pipe mode. After each flush a file is valid for perf as it stands:
 * whole records are appended first, the header's size follows, and the feature bits come last.
 */
#pragma once

#include "base/error.h"
#include "format/features.h"

struct perf_writer {
    struct output records; /* append whole records here, then flush */
    bool holds_samples;    /* some have reached the file, even if a write has failed since */
    /* The rest is private. */
    int descriptor;
    const char *path;
    bool piped;
    const struct events *events;
    const struct features *features;
    uint64_t attrs_offset, data_offset, data_size;
    struct ZSTD_CCtx_s *zstd;
    struct output packed;
    u64_vector payloads; /* the offset and size of each record that has one */
};

/* Borrows all its arguments. Every event needs a name and an id; their attributes get one common size. */
bool perf_writer_begin(struct perf_writer *writer, int descriptor, const char *path, bool piped,
                       struct events *events, const struct features *features, struct error *error);
/* Writes `records`, and says that no later flush but the next holds anything older. */
bool perf_writer_flush(struct perf_writer *writer, struct error *error);
/* Flushes, then writes one record with a payload behind it. */
bool perf_writer_add_payload(struct perf_writer *writer, struct bytes record, struct bytes payload,
                             struct error *error);
/* `blocks` is for the appendix, which a pipe lacks. */
bool perf_writer_finish(struct perf_writer *writer, struct bytes blocks, struct error *error);
void perf_writer_free(struct perf_writer *writer);
