/*
 * The processes of a session's target that have no events: those that the user may not measure, and those
 * whose events the kernel removed because they executed a setuid or unreadable file. All zeroes is empty.
 */
#pragma once

#include "format/side_band.h"
#include "model/health/account.h"

struct unsampled_tasks {
    struct map executing; /* by pid: the name of a process between its exec and its first mapping */
    VECTOR(struct unsampled_process {
        int pid;
        size_t program;    /* its index in `programs` */
        uint64_t cpu_time; /* as last read */
    })
    living;
    unsampled_programs programs;
    u64_vector last_alive; /* by program: when it was last read, or found to be gone */
};

void unsampled_tasks_add_forbidden(struct unsampled_tasks *tasks, int pid);
/* Follows the side-band records, in order, to notice when the kernel removes a process's events. */
void unsampled_tasks_follow(struct unsampled_tasks *tasks, const struct side_band *record);
/* Reads the CPU time of those that still live. */
void unsampled_tasks_read(struct unsampled_tasks *tasks, uint64_t now);
/* The CPU time that all those of one cause were seen to use. */
uint64_t unsampled_tasks_time(const struct unsampled_tasks *tasks, enum unsampled_cause cause);
/* Appends the programs that had a process at `time` or later. */
void unsampled_tasks_list(const struct unsampled_tasks *tasks, uint64_t time, unsampled_programs *list);
void unsampled_tasks_free(struct unsampled_tasks *tasks);
