/*
 * The run loop, which every live command uses. It owns the signals, the command that is measured, the
 * deadline, and the sleeping between reads. Whatever must be read or checked during a measurement is a
 * source: the perf rings, tracefs, the counters, the watchpoints, the control channel, the terminal.
 *
 *     run_open, run_prepare_command, (open the events), run_add_source, run_start_command,
 *     run_loop, (save the results), run_close
 *
 * The loop and its sources run on one thread. kernel/tasks/signals.h says which signals end a run.
 */
#pragma once

#include "kernel/tasks/target.h"
#include "kernel/tasks/workload.h"

/* What a source learns each time that the loop wakes up. */
struct run_wakeup {
    bool is_readable; /* This source's descriptor has input, or has been hung up. */
    /*
     * The descriptor's other end is gone, so the descriptor keeps waking the loop until the source stops
     * watching it.
     */
    bool is_hung_up;
    bool is_last;        /* The run is ending, so the source is not called again. */
    unsigned signals;    /* The signals that have just arrived, as SIGNAL_BIT. */
    struct error *error; /* A source sets it before it returns LOOP_FAIL. */
};

enum loop_action {
    LOOP_CONTINUE,
    LOOP_STOP, /* The run ends once the remaining sources have been serviced. */
    LOOP_FAIL, /* The run ends at once. */
};

/* Every member is optional. */
struct run_source {
    void *context;
    /* Called after every wake-up, whatever caused it, in the order in which the sources were added. */
    enum loop_action (*service)(void *context, const struct run_wakeup *wakeup);
    /* Input on this descriptor wakes the loop. The source may change it, and -1 is ignored. */
    const int *descriptor;
    /* The loop never sleeps longer than this many nanoseconds. 0 sets no limit. */
    uint64_t interval;
    /*
     * For a limit that varies: called before each sleep. 0 prevents the sleep, and UINT64_MAX sets no limit.
     */
    uint64_t (*longest_sleep)(void *context);
};

struct run {
    struct signals signals;
    struct workload workload; /* Its pid is 0 if there is no command. */
    uint64_t deadline;        /* The run ends at this time on the monotonic clock. 0 sets no limit. */
    VECTOR(struct run_source) sources;
};

/* Captures the signals and raises this process's resource limits. Call it before starting any thread. */
struct run run_open(void);
/*
 * Forks the command and holds it before its exec, so that events can be opened on it. `command` may be NULL.
 * Unless `output` is -1, the command's standard output goes to that descriptor.
 */
bool run_prepare_command(struct run *run, char *const *command, int output, struct error *error);
/* Lets the command exec, if there is one. Fails if the exec does. */
bool run_start_command(struct run *run, struct error *error);

void run_add_source(struct run *run, struct run_source source);
/* Adds a source that ends a run without a command once all tasks of the target have exited. */
void run_watch_target(struct run *run, struct target *target);
/*
 * Services the sources until the command exits, a signal or a source ends the run, or the deadline passes.
 * Returns false if a source failed. `error` may be NULL if none can.
 */
bool run_loop(struct run *run, struct error *error);

/* Handles the signals that have arrived, and returns whether one has ended the run. */
bool run_was_stopped(struct run *run);
/*
 * Returns the outcome of a run that has just ended, which depends on how its command ended. Call it before
 * the command is reaped.
 */
enum run_outcome run_judge(struct run *run);
/*
 * Handles the signals that have arrived, ends the command as workload_cut_short does, and returns its status.
 */
int run_end_command(struct run *run);
/*
 * Ends a command that still runs. The signals stay blocked until signals_release. A zeroed run may be closed.
 */
void run_close(struct run *run);
