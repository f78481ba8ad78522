/* Selects the samples that the user asked for. An empty list, or no time range, lets every sample pass. */
#pragma once

#include "base/error.h"
#include "format/sample.h"
#include "model/names/functions.h"

struct time_range {
    uint64_t first, last;
};

struct sample_filter {
    text_list comms, dsos, symbols;
    int_vector pids, tids, cpus;
    const struct event *event;       /* The only event that passes, with its copies; or NULL. */
    const char *time_text;           /* "start,stop" in seconds, or shares such as "10%/2" and "0%-10%" */
    VECTOR(struct time_range) times; /* set by sample_filter_set_times */
};

bool sample_filter_is_empty(const struct sample_filter *filter);
/* Whether the filter uses nothing but commands, pids and tids. */
bool sample_filter_is_by_task(const struct sample_filter *filter);
/* Turns `time_text` into ranges, for samples that lie between `first` and `last`. */
bool sample_filter_set_times(struct sample_filter *filter, uint64_t first, uint64_t last,
                             struct error *error);
/* How much of the time from `first` to `last` the filter's ranges cover. */
uint64_t sample_filter_duration(const struct sample_filter *filter, uint64_t first, uint64_t last);
/*
 * Finds the first part of the time from `start` up to `end` that the filter's ranges cover. The part's `last`
 * is exclusive, whereas in the filter's own ranges it is inclusive. False if there is none.
 */
bool sample_filter_next_part(const struct sample_filter *filter, uint64_t start, uint64_t end,
                             struct time_range *part);
bool sample_filter_passes_time(const struct sample_filter *filter, uint64_t time);
/* A range around `time` in which the filter gives the same answer as for `time` itself. */
struct time_range sample_filter_times_like(const struct sample_filter *filter, uint64_t time);
bool sample_filter_passes_task(const struct sample_filter *filter, int32_t pid, int32_t tid,
                               const char *comm);
bool sample_filter_passes(const struct sample_filter *filter, const struct sample *sample, const char *comm);
/* As in perf, a file or symbol filter looks at the sampled function alone. */
bool sample_filter_passes_function(const struct sample_filter *filter, const struct function *function);
bool sample_filter_passes_symbol(const struct sample_filter *filter, const char *name, const char *dso,
                                 const char *path);
void sample_filter_free(struct sample_filter *filter);
