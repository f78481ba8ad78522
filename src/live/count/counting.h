/*
 * Counts events for `stat`: over one or more runs of a command or on a running target, in total and in
 * intervals.
 */
#pragma once

#include "kernel/events/counters.h"
#include "live/count/count_check.h"
#include "model/counts/counts.h"

/* All times are nanoseconds. */
struct counting_options {
    event_specs events; /* If it is empty, the runs are only timed. */
    struct target_options target;
    enum count_split split;
    uint64_t repeats;        /* How often to run the command. 0 means once. */
    uint64_t warm_ups;       /* How often to run it before that. These runs are not in the result. */
    int64_t delay;           /* Counting begins after this time, or with -1 at "enable" on `control`. */
    uint64_t timeout;        /* A run ends this long after the delay. 0 sets no limit. */
    uint64_t interval;       /* Call on_interval this often. 0 means never. */
    uint64_t most_intervals; /* Stop after this many intervals. 0 sets no limit. */
    const char *control;     /* The value of --control, or NULL. */
    const char *pre, *post;  /* Shell commands to run before and after each run, or NULL. */
    bool syncs;              /* Write out dirty pages before each run. */
    bool accepts_no_counter; /* Run even if the machine supports none of the events. */
    int command_output;      /* The descriptor that gets the command's standard output, or -1 to leave it. */
    void *context;
    void (*on_interval)(void *context, const struct counts *interval);
    /* Called when the delay or `control` switches counting on or off. It may be NULL. */
    void (*on_switch)(void *context, bool is_on);
};

struct counting_result {
    struct counts totals;
    struct count_check check;
    int status;               /* The exit status of the first run that failed, or 0. */
    struct error forbidden;   /* Why some counters were refused. Its message is empty if none was. */
    bool got_unknown_command; /* An unknown command arrived on the control channel. */
};

/*
 * If this fails, result->totals has the runs that were completed before. Call counts_free on it in either
 * case.
 */
bool counting_run(struct counting_options *options, char *const *command, struct counting_result *result,
                  struct error *error);
