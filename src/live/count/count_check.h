/*
 * Checks the time for which counters were enabled against the CPU time that the scheduler accounted to their
 * target. Where the two differ, the counts are too low. A zeroed struct is the state before the first run.
 */
#pragma once

#include "kernel/events/counters.h"
#include "kernel/events/descendant_watch.h"
#include "kernel/tasks/cpu_time.h"
#include "model/health/health.h"

struct count_check {
    struct descendant_watch descendants; /* It watches the current run's processes. */

    /* These are summed over the runs. */
    struct cpu_time at_starts,
        at_stops; /* The scheduler's CPU time, whenever counting started and stopped. */
    /* How often counting was switched on during a run, after a delay or by --control. */
    uint64_t late_starts;
    uint64_t counted; /* The CPU time in which the counters were enabled. */
    uint64_t elapsed;
    uint64_t runs; /* How many runs could be checked. */

    bool includes_children;     /* The scheduler's time includes the descendants of the target. */
    bool left_children;         /* Some children outlived the command. */
    bool left_children_running; /* At least one of them was on a CPU. */
    /* The attributes that any counter had to drop, as bits of `enum concession`. */
    unsigned given_up;
};

void count_check_begin_run(struct count_check *check, const struct target *target);
/*
 * Call these just after the counters are enabled, and just before they are disabled or the run ends, so that
 * the scheduler's time covers no more than the counters do.
 */
void count_check_start(struct count_check *check, const struct target *target, bool is_late);
void count_check_stop(struct count_check *check, const struct target *target);
/* Call it after the last reading of the counters, while a command is still a zombie. */
void count_check_end_run(struct count_check *check, const struct counters *counters, uint64_t elapsed,
                         bool command_has_exited);
/* Releases what the current run holds, whether or not it could be started. */
void count_check_close_run(struct count_check *check);
struct health count_check_health(const struct count_check *check);
