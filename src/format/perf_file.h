/*
 * Reads perf.data from a file, a pipe or a directory, in either byte order, compressed or not.
 *
 * Open it, then scan it once. The scan visits every record in file order and completes `events` and
 * `features`, which a pipe delivers as records. Records stay addressable until the file is closed. For
 * that, input that cannot be mapped (a pipe, compressed data) is copied to a temporary file.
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
    bool piped;                      /* It is in perf's pipe format. */
    bool compressed;                 /* The scan met compressed records. */
    uint64_t data_offset, data_size; /* where the records are, according to the header */
    uint64_t auxtrace_type;          /* from the AUXTRACE_INFO record; 0 if there is none */
    struct cursor auxtrace_info;     /* the rest of that record */
    enum appendix_state appendix_state;
    struct output appendix;                    /* its blocks, decompressed */
    char *damage;                              /* why the file is incomplete, or NULL */
    uint64_t record_counts[RECORD_TYPE_LIMIT]; /* by type */
    uint64_t unknown_records;
    /* The number of samples of each event but the first. Item 0 counts the samples of no known event. */
    u64_vector later_samples;

    VECTOR(struct bytes) mappings; /* the memory to unmap when the file is closed */
    VECTOR(struct bytes) segments; /* the parts of that memory that hold records */
    bool large;                    /* The file is so large that its pages are released after reading. */
};

/* A piece of hardware trace, which follows an AUXTRACE record. */
struct auxtrace {
    struct bytes data;
    uint64_t offset, reference;
    int32_t index, tid, cpu;
};

/*
 * Records that directly follow each other in memory. A run is the unit of work for the threads that read
 * samples.
 */
struct record_run {
    const uint8_t *start, *end;
    uint64_t position; /* the offset of `start`, with all segments counted as one */
    uint64_t samples;
    uint64_t first_time, last_time; /* the earliest and latest times of its samples */
    bool has_other_records;
};

/* All callbacks are optional. */
struct perf_visitor {
    void *context;
    /* This is called for every record that is not a sample. Samples are only counted in their runs. */
    void (*other)(void *context, const struct record *record, uint64_t position);
    void (*run)(void *context, const struct record_run *run);
    void (*auxtrace)(void *context, const struct auxtrace *auxtrace);
};

/* Opens a file or directory, or standard input for "-". On failure the file is left closed. */
bool perf_file_open(struct perf_file *file, const char *path, struct error *error);
/* Like perf_file_open, but takes ownership of contents that input_map returned. */
bool perf_file_adopt(struct perf_file *file, const char *path, struct bytes *contents,
                     const struct stat *status, struct error *error);
/* `contents` must be a view from file_map, or else smaller than 1 MB; it must outlive the file. */
bool perf_file_open_memory(struct perf_file *file, struct bytes contents, struct error *error);
/* Reads all records once, and calls the visitor for them. */
bool perf_file_scan(struct perf_file *file, const struct perf_visitor *visitor, struct error *error);
/* The number of samples of one event. It is valid after the scan. */
uint64_t perf_file_samples_of(const struct perf_file *file, size_t event);
/* Gives back the memory behind records that have been read. */
void perf_file_release(const struct perf_file *file, const uint8_t *start, const uint8_t *end);

/* Unpacks the appendix that `tail` begins with, if there is one. */
void perf_file_read_appendix(struct perf_file *file, struct bytes tail);
/* Records why the file is incomplete. Only the first reason is kept. */
void perf_file_note_damage(struct perf_file *file, const char *format, ...) PRINTF_LIKE(2);
/* Sets the error for a file with more than MOST_EVENTS, and returns false. */
bool perf_file_refuse_events(const struct perf_file *file, struct error *error);
void perf_file_close(struct perf_file *file);
bool perf_file_has_magic(struct bytes contents);
