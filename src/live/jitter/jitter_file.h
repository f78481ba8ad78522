/*
 * Streams a run's journal (analysis/jitter/journal.h) into perf.data. Each gap is a sample whose period is
 * its length.
 */
#pragma once

#include "analysis/jitter/journal.h"
#include "base/destination.h"
#include "format/perf_writer.h"

struct jitter_file {
    struct journal journal; /* Give it to the run before that begins. */
    struct destination destination;
    struct perf_writer writer;
    struct events events;
    struct features features;
    uint64_t newest_time;
    struct error failure; /* The first failure to write. The run goes on without the file. */
};

/* Close the file even if this fails. */
bool jitter_file_open(struct jitter_file *file, const char *path, struct error *error);
/* The first flush gives the file its name. Does nothing for a file that was never opened. */
void jitter_file_flush(struct jitter_file *file);
/* Returns false if `failure` is set. `remarks` is as for destination_settle. */
bool jitter_file_finish(struct jitter_file *file, text_list *remarks);
void jitter_file_close(struct jitter_file *file);
