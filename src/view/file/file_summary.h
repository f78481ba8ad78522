/* What a perf.data file holds, apart from any profile: its record counts, and each record. */
#pragma once

#include "model/recording.h"
#include "view/output/json.h"

/* The samples by event, as far as counting tells. */
struct sample_tally file_tally(const struct perf_file *file);
/* Describes each record, and sets `malformed` to the samples that are. */
void file_dump_records(const struct recording *recording, uint64_t *malformed, struct sink *sink);
void file_stats_print(const struct recording *recording, struct sink *sink);
void file_stats_to_json(const struct recording *recording, struct json *json);
