/* What a perf.data file holds, apart from any profile: its record counts, and each record. */
#pragma once

#include "model/recording.h"
#include "view/json.h"

/* The records of each type that belong to one event. */
struct event_counts {
    uint64_t records[RECORD_ATTR];
    uint64_t lost_samples;
};

/* Counts by event, to be freed. With a sink, also describes each record there. Adds the samples to `tally`.
 */
struct event_counts *file_walk_records(const struct recording *recording, struct sample_tally *tally,
                                       struct sink *dump);
void file_stats_print(const struct perf_file *file, const struct event_counts *counts, struct sink *sink);
void file_stats_to_json(const struct perf_file *file, const struct event_counts *counts, struct json *json);
