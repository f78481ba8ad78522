/*
 * The CPU time that the scheduler has accounted to processes. It does not depend on perf events, and any user
 * may read it for any process, so it also shows the time that events cannot follow. Times are nanoseconds.
 */
#pragma once

#include "base/vector.h"

struct cpu_time {
    uint64_t total;
    /* An estimate from the scheduler's ticks, of which only the ratio is meaningful. */
    uint64_t user, kernel;
};

static inline void cpu_time_add(struct cpu_time *sum, struct cpu_time part)
{
    sum->total += part.total;
    sum->user += part.user;
    sum->kernel += part.kernel;
}

/* Returns the time of all threads that the process has had. It may be a zombie. If it is gone, all is 0. */
struct cpu_time cpu_time_of_process(int pid);
/* The sum of that over several processes. */
struct cpu_time cpu_time_of_processes(const int_vector *pids);
/*
 * Returns the time of these processes, their living descendants, and the children that any of them has waited
 * for. A process that is waited for during the call may be missed, but none is counted twice. Appends the
 * living descendants to `pids`.
 */
struct cpu_time cpu_time_of_families(int_vector *pids);
