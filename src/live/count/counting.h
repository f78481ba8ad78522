/*
 * Counts events for `stat`: over one or more runs of a command or on a running target, in total and in
 * intervals.
 */
#pragma once

#include "kernel/events/counters.h"
#include "live/count/count_check.h"
#include "model/counts.h"

struct counting_options {
    event_specs events; /* If it is empty, the default events are counted. */
    struct target_options target;
    uint64_t repeats;        /* How often to run the command. 0 means once. */
    uint64_t interval;       /* Call on_interval this often, in nanoseconds. 0 means never. */
    uint64_t most_intervals; /* Stop after this many intervals. 0 sets no limit. */
    int command_output;      /* The descriptor that gets the command's standard output, or -1 to leave it. */
    void *context;
    void (*on_interval)(void *context, const struct counts *interval);
};

struct counting_result {
    struct counts totals;
    struct count_check check;
    int status;             /* The exit status of the first run that failed, or 0. */
    struct error forbidden; /* Why some counters were refused. Its message is empty if none was. */
};

/* Call counts_free on result->totals even if this fails. */
bool counting_run(struct counting_options *options, char *const *command, struct counting_result *result,
                  struct error *error);
