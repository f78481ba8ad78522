/*
 * Tracks the processes of a session's target that have no events. A process is forbidden if the user may not
 * measure it, and detached if the kernel removed its events because it executed a setuid or unreadable file.
 * A zeroed struct is empty.
 */
#pragma once

#include "format/side_band.h"
#include "model/health/account.h"

struct unsampled_process {
    int pid;
    size_t program;    /* Its index in `programs`. */
    uint64_t cpu_time; /* Its CPU time at the last reading. */
};

struct unsampled_tasks {
    /* Maps a pid to the name of a process that is between its exec and its first mapping. */
    struct map executing;
    VECTOR(struct unsampled_process) living;
    unsampled_programs programs; /* The processes, summed by name and cause. */
    /* For each program, the last time at which one of its processes may have lived. */
    u64_vector last_alive;
};

void unsampled_tasks_add_forbidden(struct unsampled_tasks *tasks, int pid);
/* Follows the side-band records, in order, to notice when the kernel removes a process's events. */
void unsampled_tasks_follow(struct unsampled_tasks *tasks, const struct side_band *record);
/* Reads the CPU time of the tracked processes that still live. */
void unsampled_tasks_read(struct unsampled_tasks *tasks, uint64_t now);
/* The CPU time that was read for all processes that have no events for this cause. */
uint64_t unsampled_tasks_time(const struct unsampled_tasks *tasks, enum unsampled_cause cause);
/* Appends the programs that had a process at `time` or later. */
void unsampled_tasks_list(const struct unsampled_tasks *tasks, uint64_t time, unsampled_programs *list);
void unsampled_tasks_free(struct unsampled_tasks *tasks);
