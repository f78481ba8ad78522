/*
 * Runs the command that is measured. It is forked early, and held before its exec until the events are open.
 * It starts in the state that perfglass was started in (see inheritance.h), and gets the user's signals as
 * signals.h describes.
 */
#pragma once

#include "base/destination.h"
#include "kernel/tasks/signals.h"

#include <signal.h>
#include <sys/resource.h>

/* The exit statuses for a command that cannot be run. POSIX shells use the same ones. */
enum { EXIT_NOT_EXECUTABLE = 126, EXIT_NOT_FOUND = 127 };

/* Lets this process, but not its workloads, open files and lock memory up to the hard limits. */
void limits_raise(void);

struct workload {
    pid_t pid; /* It is 0 if there is no command. */
    int gate;  /* The socket on which the child waits before its exec, or -1 afterwards. */
    const char *name;
    uint64_t started_at; /* When the child was released, or 0 if it has not been. */
    bool ended;          /* It has been reaped, and `status` and `usage` are set. */
    int status;          /* The exit status as a shell reports it: 128 plus the number after a signal. */
    struct rusage usage;
};

/*
 * Forks the child. The signals must be captured. Unless `output` is -1, it becomes the command's standard
 * output.
 */
bool workload_prepare(struct workload *workload, char *const *arguments, int output, struct error *error);
/* Lets the child exec the command, and fails if the exec does. */
bool workload_start(struct workload *workload, struct error *error);
/* Whether it has exited. It stays a zombie, so that /proc still has its times. */
bool workload_has_exited(struct workload *workload);
/* Whether there is a command and it has not exited. */
bool workload_is_running(struct workload *workload);
/* Judges a recording that has just ended by how its command did. Call it before the command is reaped. */
enum run_outcome workload_outcome(const struct workload *workload);
/* Waits for it to exit, however long that takes, and passes on the user's signals meanwhile. */
void workload_finish(struct workload *workload);
/*
 * For a measurement that has ended before the command has, as after --duration. Sends it SIGTERM, waits, and
 * sets `status` to 0. If the user has sent a signal already, this sends none and is workload_finish.
 */
void workload_cut_short(struct workload *workload);
