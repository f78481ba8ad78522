/*
 * Resolves what is to be measured into threads and CPUs: a command, processes, threads, a user, a cgroup, or
 * whole CPUs.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* The values of -p, -t, -C, -a, -i, -u and -G. */
struct target_options {
    int_vector pids, tids, cpus;
    bool all_cpus, no_inherit;
    bool by_thread; /* With `all_cpus`, measure each thread that exists instead of each CPU. */
    const char *user, *cgroup;
};

struct target_thread {
    int pid, tid;
};

struct target {
    VECTOR(struct target_thread) threads; /* For `system_wide`, there is one entry with the tid -1. */
    int_vector cpus;
    /* Everything that runs on `cpus` is measured, or everything in `cgroup`. */
    bool system_wide;
    bool cpus_chosen;         /* `cpus` lacks some of the online CPUs. */
    bool inherit;             /* New threads and child processes are measured too. */
    bool is_command;          /* The only thread is the launched command, before its exec. */
    bool has_whole_processes; /* No thread was chosen without the others of its process. */
    int cgroup;               /* The descriptor of the cgroup's directory, or -1. */
};

bool target_options_name_anything(const struct target_options *options);
/* Whether they name whole CPUs or a cgroup, and no tasks. */
bool target_options_are_system_wide(const struct target_options *options);
bool target_options_cover_all_threads(const struct target_options *options);
void target_options_free(struct target_options *options);
/* `workload` is the command's pid, or 0; it is the target only if the options name no other. */
bool target_resolve(struct target *target, const struct target_options *options, int workload,
                    struct error *error);
void target_free(struct target *target);
/* Appends the processes that its threads belong to. */
void target_list_processes(const struct target *target, int_vector *pids);
/*
 * Whether all children of its processes have its events. Those that existed before perfglass attached do not.
 */
bool target_follows_all_children(const struct target *target);
/*
 * Whether any of its threads, or with `inherit` any of its processes, still runs. Always true for
 * `system_wide`.
 */
bool target_lives(const struct target *target);
