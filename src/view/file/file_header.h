/* Prints where and how a perf.data file was recorded, for `report --header`. */
#pragma once

#include "model/recording.h"
#include "view/output/json.h"

void file_header_print(const struct perf_file *file, struct sink *sink);
void file_header_to_json(const struct perf_file *file, struct json *json);
