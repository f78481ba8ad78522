/*
 * The recorder's state for the further workers that unwind samples on a large machine (sample_delivery.h).
 * The first worker writes to the recorder's own file. Each further one has a private part of that file, which
 * is merged into it afterwards. A zeroed struct has no workers.
 */
#pragma once

#include "live/record/flight.h"
#include "live/record/recording_file.h"

struct extra_worker {
    struct resolver *resolver;
    struct recording_file part; /* Only the members that recording_file_add_sample changes are in use. */
    struct flight flight;
};

/* Item 0 is the session's worker 1. */
typedef VECTOR(struct extra_worker *) extra_workers;

/* Readies the session's workers 1 to `count` - 1 for a drain. */
void extra_workers_begin(extra_workers *workers, unsigned count, struct machine *machine,
                         const struct recording_file *file);
/* Moves their records to the file and the flight recorder. Call it after each drain in which they ran. */
void extra_workers_collect_records(const extra_workers *workers, struct recording_file *file,
                                   struct flight *flight);
/*
 * Moves their counts and locations to the file. That costs time for each distinct location, so call it only
 * before those are used: when the file is finished, and before pruning.
 */
void extra_workers_collect_counts(const extra_workers *workers, struct recording_file *file);
void extra_workers_free(extra_workers *workers);
