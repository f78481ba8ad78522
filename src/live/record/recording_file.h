/* One perf.data file that a session is written to, with the names and the account that end it. */
#pragma once

#include "base/destination.h"
#include "format/perf_writer.h"
#include "live/record/name_store.h"
#include "live/session/session.h"

struct recording_file {
    struct destination destination;
    struct perf_writer writer;
    struct events events; /* as the file describes them */
    struct name_store names;
    struct sample_tally tally;
    struct output blocks; /* further blocks for the appendix */
    uint64_t first_time, last_time;
    struct account account; /* for the owner to set before the file is finished */
};

/* Creates the file under a temporary name and writes its header. Close it even if this fails. */
bool recording_file_open(struct recording_file *file, struct session *session, const char *path,
                         struct error *error);
/* Takes note of the sample that was appended to writer.records at `offset`, so that its names get stored. */
void recording_file_note_sample(struct recording_file *file, struct resolver *resolver, size_t offset);
bool recording_file_finish(struct recording_file *file, struct session *session, struct error *error);
void recording_file_close(struct recording_file *file);

/* Appends a sample as a file holds it: with its unwound chain instead of its stack, if that was asked for. */
void sample_prepare_for_file(const struct session *session, struct resolver *resolver,
                             const struct record *record, const struct sample *sample, struct output *out);
/* Likewise for any other record. A READ record is written from `parsed` alone, in the first event's layout.
 */
void side_band_prepare_for_file(const struct recording_file *file, struct bytes bytes,
                                const struct side_band *parsed, struct output *out);
