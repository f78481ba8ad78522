/*
 * Checks the time for which counters were enabled against the CPU time that the scheduler accounted to their
 * target. Where the two differ, the counts are too low. All zeroes is the state before the first run.
 */
#pragma once

#include "kernel/events/counters.h"
#include "kernel/events/descendant_watch.h"
#include "kernel/tasks/cpu_time.h"
#include "model/health/health.h"

struct count_check {
    struct descendant_watch descendants; /* of the current run */
    struct cpu_time at_start;            /* of the current run */
    struct cpu_time scheduled;           /* this and the rest are summed over the runs */
    uint64_t counted, elapsed;
    bool includes_children, has_runs;
    bool left_children;         /* some outlived the command */
    bool left_children_running; /* and at least one of them was on a CPU */
    unsigned given_up;
};

void count_check_begin_run(struct count_check *check, const struct target *target);
/* Call it after the last reading of the counters, while a command is still a zombie. */
void count_check_end_run(struct count_check *check, const struct counters *counters, uint64_t elapsed,
                         bool command_has_exited);
/* Releases what the current run holds, whether or not it could be started. */
void count_check_close_run(struct count_check *check);
struct health count_check_health(const struct count_check *check);
