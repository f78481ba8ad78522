/* Counting events over runs of a command, or on a target, in all and in intervals. */
#pragma once

#include "kernel/events/counters.h"
#include "live/count/count_check.h"
#include "model/counts.h"

struct counting_options {
    event_specs events; /* none: the usual ones */
    struct target_options target;
    uint64_t repeats, interval, most_intervals;
    int command_output; /* the descriptor that gets the command's standard output, or -1 for ours */
    void *context;
    void (*on_interval)(void *context, const struct counts *interval);
};

struct counting_result {
    struct counts totals;
    struct count_check check;
    int status;             /* of the first run that failed, or 0 */
    struct error forbidden; /* why some counters were; its message is empty if none was */
};

/* Call counts_free on result->totals even if this fails. */
bool counting_run(struct counting_options *options, char *const *command, struct counting_result *result,
                  struct error *error);
