/* The figures of a count as both layouts of `stat` print them. */
#pragma once

#include "base/output.h"
#include "model/counts/ratios.h"

/* Such as "not counted". */
const char *count_state_name(enum count_state state);
/* The unit that is printed, which is "msec" for a clock. It is empty for a plain count. */
const char *count_unit(const struct count *count);
/* The value in that unit. */
double count_value(const struct count *count);
/* How many decimal places that value is printed with. */
int count_places(const struct count *count);
double count_running_percent(const struct count *count);
/* The time for which the event was on a counter, averaged over the runs. */
uint64_t count_running_time(const struct counts *counts, const struct count *count);
/* The standard error as a percentage of the mean, or 0 for a single value. */
double spread_percent(const struct spread *spread);
/* perf's name for a scope, such as "CPU3", "S0-D0-C1" or "make-4711". The caller frees it. */
char *scope_label(const struct counts *counts, const struct count_scope *scope);
/* Appends the table of --table: each run's elapsed time, and its distance from the mean. */
void output_run_table(struct output *out, const struct counts *counts, int places);
