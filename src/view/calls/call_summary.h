/*
 * Prints the statistics of a call trace, as text and as JSON: times by function and by interrupt, latency
 * histograms, and the slowest calls.
 */
#pragma once

#include "analysis/calls/slowest.h"
#include "analysis/calls/summary.h"
#include "view/calls/call_graph_text.h"
#include "view/output/table.h"

/* These add the columns of the summary's two tables. */
void call_function_columns(struct table *table);
void call_interrupt_columns(struct table *table);

void call_summary_print(struct call_summary *summary, struct sink *sink);
/* Writes the members of the report's object, except for "health". */
void call_summary_to_json(struct call_summary *summary, struct json *json);

/*
 * These two show a histogram for each function or interrupt that matches a glob and has a measured duration.
 * They return the number of histograms.
 */
size_t call_histograms_print(struct call_summary *summary, const text_list *globs, bool is_net,
                             struct sink *sink);
size_t call_histograms_to_json(struct call_summary *summary, const text_list *globs, struct json *json);

void slowest_calls_print(const struct slowest_calls *slowest, const struct call_source *source,
                         const struct call_selection *selection, struct graph_columns columns,
                         struct sink *sink);
void slowest_calls_to_json(const struct slowest_calls *slowest, const struct call_source *source,
                           const struct call_selection *selection, struct json *json);
/* Writes the members "comm" and "tid". */
void call_thread_to_json(const struct call_thread *thread, struct json *json);
