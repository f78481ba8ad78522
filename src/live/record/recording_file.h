/* One perf.data file that a session is written to, with the stored names and the account that end it. */
#pragma once

#include "base/destination.h"
#include "format/perf_writer.h"
#include "live/record/file_tally.h"
#include "live/record/name_store.h"
#include "live/session/session.h"

struct recording_file {
    struct destination destination;
    struct perf_writer writer;
    struct events events; /* The events as the file describes them, which is not quite as they were opened. */
    struct name_store names;
    struct file_tally tally;
    bool tracks_health;   /* Set it before the first sample if recording_file_health is to be called. */
    uint64_t waits;       /* How many caught waits it has. */
    struct output blocks; /* Further blocks for the appendix, which the owner may add to. */
    uint64_t first_time, last_time; /* The times of the earliest and the latest sample. */
    struct account account;         /* The owner sets it before the file is finished. */
};

/*
 * Creates the file under a temporary name and writes its header. Messages about write errors call the file
 * `name`, or use its path if `name` is NULL. Close the file even if this fails.
 */
bool recording_file_open(struct recording_file *file, struct session *session, const char *path,
                         const char *name, struct error *error);
/* Appends a sample, counts it, and notes its locations so that their names get stored. */
void recording_file_add_sample(struct recording_file *file, const struct session *session,
                               struct resolver *resolver, const struct record *record,
                               const struct sample *sample);
/* The same for a caught wait, which is counted only in `waits`. */
void recording_file_add_wait(struct recording_file *file, const struct session *session,
                             struct resolver *resolver, const struct record *record,
                             const struct sample *sample);
/* Appends and counts a record that is not a sample. */
void recording_file_add_side_band(struct recording_file *file, struct bytes bytes,
                                  const struct side_band *parsed);
/*
 * Does the same for a record of any type that sample_prepare_for_file or side_band_prepare_for_file has
 * prepared earlier.
 */
void recording_file_add_prepared(struct recording_file *file, struct resolver *resolver,
                                 const struct record *record);
/* Writes the remaining records, the names and the account. */
bool recording_file_finish(struct recording_file *file, struct session *session, struct error *error);
/* The health that `report` gives for the finished file. The caller frees it. */
struct health recording_file_health(struct recording_file *file, struct machine *machine);
void recording_file_close(struct recording_file *file);

/* Adds the session's events to an empty list, as a file describes them. */
void events_prepare_for_file(const struct session *session, struct events *events);
/*
 * Appends a sample to `out` as a file holds it. If the session unwinds its event, the unwound chain replaces
 * the stack copy and stays in `resolver->stack`, and the result is true.
 */
bool sample_prepare_for_file(const struct session *session, struct resolver *resolver,
                             const struct record *record, const struct sample *sample, struct output *out);
/* Appends any other record. A READ record is written from `parsed` alone, in the first event's layout. */
void side_band_prepare_for_file(const struct recording_file *file, struct bytes bytes,
                                const struct side_band *parsed, struct output *out);
