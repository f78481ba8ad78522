/* The options that choose which samples count, and how they are grouped. */
#pragma once

#include "cli/options.h"
#include "kernel/events/event_spec.h"
#include "model/filter.h"
#include "trace/pt/itrace.h"
#include "trace/pt/trace.h"

struct selection_settings {
    struct sample_filter filter;
    enum choice inlines;
    uint64_t max_stack;
    struct itrace_options itrace;
};

extern const struct option_spec selection_options[];
/* Its parts: annotate has no stacks, and perf diff has other letters for the first. */
extern const struct option_spec comm_and_cpu_options[], filter_options[], stack_options[];

bool parse_sort(void *order, const char *text, struct error *error);
bool parse_percent(void *percent, const char *text, struct error *error);
/* Opens the recording's Intel PT trace, if it has one that is wanted or one was asked for. Else `*trace` is
 * NULL. */
bool selection_open_trace(const struct selection_settings *settings, struct recording *recording,
                          struct pt_trace **trace, struct error *error);
/* Prepares the filter for this recording; `*filter` is NULL if it lets everything pass. */
bool selection_prepare(struct selection_settings *settings, const struct recording *recording,
                       const struct sample_filter **filter, struct error *error);
void selection_release(struct selection_settings *settings);
