/*
 * Prints a recording's samples in time order, for `script`. All cores format text, and it is written in
 * order.
 */
#pragma once

#include "view/output/sink.h"
#include "view/script/script_line.h"

/* Returns the health of the samples that were read. */
struct health script_print(struct recording *recording, const struct script_options *options,
                           struct sink *sink);

/* These write what comes before and after the samples. trace_script.c uses them too. */
void script_begin(const struct script_options *options, struct sink *sink);
void script_end(const struct script_options *options, const struct health *health, struct sink *sink);
/*
 * As workers_run, but `in_order` gives all jobs to the first worker, for lines that depend on earlier ones.
 */
void script_run_jobs(bool in_order, size_t count, job_function *print, void *context);
