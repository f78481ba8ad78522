/*
 * Reading perf.data in all its containers: a file, a pipe, a directory; either byte order; compressed or not.
 *
 * Open it, then scan it once. The scan visits every record in file order and completes `events` and
 * `features`, which a pipe delivers as records. Records stay in memory until the file is closed: what cannot
 * be mapped (a pipe, compressed data) is spooled to a temporary file.
 */
#pragma once

#include "base/file.h"
#include "base/input.h"
#include "format/appendix.h"
#include "format/features.h"

struct perf_file {
    char *path;
    struct stat status;
    struct events events;
    struct features features;
    bool piped, compressed;
    uint64_t data_offset, data_size;
    uint64_t auxtrace_type;      /* from AUXTRACE_INFO; 0 if there is none */
    struct cursor auxtrace_info; /* what follows the type there */
    enum appendix_state appendix_state;
    struct output appendix;
    char *damage; /* why the file is not whole, or NULL */
    uint64_t record_counts[RECORD_TYPE_LIMIT], unknown_records;
    u64_vector later_samples;      /* by event; in the first one's place, those of no known event */
    VECTOR(struct bytes) mappings; /* owned */
    VECTOR(struct bytes) segments; /* runs of records */
    bool large;                    /* worth releasing pages behind a cursor */
};

/* A piece of hardware trace, which follows an AUXTRACE record. */
struct auxtrace {
    struct bytes data;
    uint64_t offset, reference;
    int32_t index, tid, cpu;
};

/* Records that follow each other in memory, none with a payload behind it. */
struct record_run {
    const uint8_t *start, *end;
    uint64_t position; /* of `start` among all the records' bytes */
    uint64_t samples;
    uint64_t first_time, last_time; /* the least and greatest time of a sample */
};

/* All callbacks are optional. */
struct perf_visitor {
    void *context;
    /* Every record but samples, which are counted into runs. */
    void (*other)(void *context, const struct record *record, uint64_t position);
    void (*run)(void *context, const struct record_run *run);
    void (*auxtrace)(void *context, const struct auxtrace *auxtrace);
};

/* "-" is standard input. On failure the file is left closed. */
bool perf_file_open(struct perf_file *file, const char *path, struct error *error);
/* Takes over what input_map gave. */
bool perf_file_adopt(struct perf_file *file, const char *path, struct bytes *contents,
                     const struct stat *status, struct error *error);
/* `contents` must be a view from file_map, or else smaller than 1 MB; it must outlive the file. */
bool perf_file_open_memory(struct perf_file *file, struct bytes contents, struct error *error);
bool perf_file_scan(struct perf_file *file, const struct perf_visitor *visitor, struct error *error);
/* After the scan. */
uint64_t perf_file_samples_of(const struct perf_file *file, size_t event);
/* Gives back the memory behind records that have been read. */
void perf_file_release(const struct perf_file *file, const uint8_t *start, const uint8_t *end);
/* Keeps the first reason given. */
/* Unpacks the appendix that `tail` begins with, if there is one. */
void perf_file_read_appendix(struct perf_file *file, struct bytes tail);
void perf_file_note_damage(struct perf_file *file, const char *format, ...) PRINTF_LIKE(2);
/* The error for more than MOST_EVENTS. */
bool perf_file_refuse_events(const struct perf_file *file, struct error *error);
void perf_file_close(struct perf_file *file);
bool perf_file_has_magic(struct bytes contents);
