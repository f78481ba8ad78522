/*
 * Writes perf.data, as a file or in pipe format. After each flush, perf can read the file as it stands.
 * For that, whole records are appended first, then the size in the header is updated, and the feature
 * bits are set last.
 */
#pragma once

#include "base/error.h"
#include "format/features.h"

struct perf_writer {
    struct output records; /* Append whole records here, then flush. */
    bool holds_samples;    /* Samples have reached the file, even if a write has failed since. */
    /* The rest is private. */
    int descriptor;
    const char *path;
    bool piped;
    const struct events *events;
    const struct features *features;
    uint64_t attrs_offset, data_offset, data_size;
    struct ZSTD_CCtx_s *zstd;
    struct output packed;
    u64_vector payloads; /* the offset and size of each record that a payload follows */
};

/* Borrows all its arguments. Every event needs a name and an id; their attributes get one common size. */
bool perf_writer_begin(struct perf_writer *writer, int descriptor, const char *path, bool piped,
                       struct events *events, const struct features *features, struct error *error);
/*
 * Writes `records` and a FINISHED_ROUND record. That promises the reader that only the next flush may
 * still hold records older than these.
 */
bool perf_writer_flush(struct perf_writer *writer, struct error *error);
/* Flushes, then writes one record with a payload behind it. */
bool perf_writer_add_payload(struct perf_writer *writer, struct bytes record, struct bytes payload,
                             struct error *error);
/*
 * Writes the feature sections and the appendix, whose blocks are given. A pipe gets the appendix only if
 * it fits into one record.
 */
bool perf_writer_finish(struct perf_writer *writer, struct bytes blocks, struct error *error);
void perf_writer_free(struct perf_writer *writer);
