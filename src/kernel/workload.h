/* The command that is measured: forked early, and held before its exec until the events are open. */
#pragma once

#include "base/error.h"
#include "kernel/signals.h"

#include <signal.h>
#include <sys/resource.h>

/* Lets this process, but not its workloads, open as many files as the hard limit allows. */
void limits_raise(void);

struct workload {
    pid_t pid; /* 0: there is none */
    int gate;
    const char *name;
    bool ended;
    int status; /* as a shell reports it */
    struct rusage usage;
};

/* With `output` other than -1, the command's standard output goes there. */
bool workload_prepare(struct workload *workload, char *const *arguments, int output, struct error *error);
/* Lets it run; fails if the exec does. */
bool workload_start(struct workload *workload, struct error *error);
/* Whether it has exited. It stays a zombie, so that /proc still has its times. */
bool workload_has_exited(struct workload *workload);
/* Waits for it, and sets `status`. If a signal asked us to stop, first passes that on. */
void workload_finish(struct workload *workload, const struct signals *signals);
/* As workload_finish, when the measurement is over. One that we have to end for that has the status 0. */
void workload_cut_short(struct workload *workload, const struct signals *signals);
/* Ends a workload that is still held, or running. */
void workload_abandon(struct workload *workload);
