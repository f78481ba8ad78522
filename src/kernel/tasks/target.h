/* What is measured: a command, processes, threads, a user, a cgroup, or whole CPUs. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct target_options {
    int_vector pids, tids, cpus;
    bool all_cpus, no_inherit;
    const char *user, *cgroup;
};

struct target_thread {
    int pid, tid;
};

struct target {
    VECTOR(struct target_thread) threads; /* one entry with tid -1 stands for everything on the CPUs */
    int_vector cpus;
    bool system_wide, cpus_chosen;
    bool inherit;
    bool is_command;          /* the threads are the workload, which has yet to exec */
    bool has_whole_processes; /* no thread was chosen without the others of its process */
    int cgroup;               /* a descriptor, or -1 */
};

bool target_options_name_anything(const struct target_options *options);
void target_options_free(struct target_options *options);
/* `workload` is the command's pid, or 0; it is the target only if the options name no other. */
bool target_resolve(struct target *target, const struct target_options *options, int workload,
                    struct error *error);
void target_free(struct target *target);
/* Appends the processes that its threads belong to. */
void target_list_processes(const struct target *target, int_vector *pids);
/* Whether every child of its processes inherits its events. One that is there before we attach does not. */
bool target_follows_all_children(const struct target *target);
/* Whether any of its threads, or a process that may have started others, still runs. Whole CPUs always do. */
bool target_lives(const struct target *target);
