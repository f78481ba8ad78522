/* Counts as text, as separated values in perf's columns, and as JSON. */
#pragma once

#include "model/counts.h"
#include "view/output/json.h"

/* An interval's lines begin with its time. */
void counts_print(const struct counts *counts, struct sink *sink);
void counts_print_times(const struct counts *counts, struct sink *sink);
void counts_print_separated(const struct counts *counts, const char *separator, struct sink *sink);
/* Members of an object. */
void counts_to_json(const struct counts *counts, struct json *json);
