/* Prints a perf.data file's record counts (`report --stats`) and its single records (`report -D`). */
#pragma once

#include "model/recording.h"
#include "view/output/json.h"

/* The number of samples of each event, from the scan alone. The samples themselves are not read. */
struct sample_tally file_tally(const struct perf_file *file);
/* Prints each record, and sets `malformed` to the number of damaged samples. */
void file_dump_records(const struct recording *recording, uint64_t *malformed, struct sink *sink);
void file_stats_print(const struct recording *recording, struct sink *sink);
void file_stats_to_json(const struct recording *recording, struct json *json);
