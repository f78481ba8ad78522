/* The command that is measured: forked early, and held before its exec until the events are open. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/resource.h>

/*
 * Blocks the signals that end or steer a measurement, and returns a descriptor to read them from. Call it
 * before starting threads or workloads: a workload gets the signal state from before.
 */
int signals_capture(void);
/* The next signal that has arrived, or 0. `*from_terminal`: the workload has received it too. */
int signals_next(int descriptor, bool *from_terminal);
bool signal_asks_to_stop(int number);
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
/* Waits for it, and sets `status`. With a signal, first asks it to stop. */
void workload_finish(struct workload *workload, int signal_number, bool already_signalled);
/* Ends a workload that is still held, or running. */
void workload_abandon(struct workload *workload);
