/*
 * Prints the counters of `stat`: as text, as separated values with the same columns as perf's, and as JSON.
 */
#pragma once

#include "model/counts.h"
#include "view/output/json.h"

/* Prints one line for each counter. For an interval of -I, each line begins with its time. */
void counts_print(const struct counts *counts, struct sink *sink);
/* Prints the elapsed, user and system time. */
void counts_print_times(const struct counts *counts, struct sink *sink);
void counts_print_separated(const struct counts *counts, const char *separator, struct sink *sink);
/* Writes members of the object that is open. */
void counts_to_json(const struct counts *counts, struct json *json);
