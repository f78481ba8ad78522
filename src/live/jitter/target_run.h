/*
 * Runs `jitter` on the user's own threads: those of -p or -t, or of a command. A session follows them with
 * the events of target_events.h, and thread_gaps.h finds the gaps in those.
 *
 *     target_run_open, target_run_to_end, target_run_end_command, target_run_close
 *
 * With a snapshot, the recorder's run loop calls target_run_go, target_run_poll and target_run_end instead of
 * target_run_to_end.
 */
#pragma once

#include "live/jitter/cpu_switches.h"
#include "live/jitter/jitter_run.h"
#include "live/jitter/target_events.h"

#include <sched.h>

/* A thread that was runnable when the run began. */
struct found_thread {
    int tid;
    uint64_t cpu_time;
};

struct target_run {
    struct jitter_options *options;
    struct jitter *jitter;
    struct error *error; /* It is set if the command cannot be started. */
    bool has_failed;
    struct session session;
    struct probe_set probes;
    int trial; /* The descriptor from probe_set_try. */
    struct target_events events;
    struct cpu_switches switches;
    struct thread_gaps gaps;

    uint64_t deadline; /* The end of the run, or 0. */
    uint64_t interval_began, polled_at;
    uint64_t longest_sleep;
    uint64_t gap_count;
    /* The threads that were runnable at the start, and have not yet been seen to run. */
    VECTOR(struct found_thread) found;
    cpu_set_t allowed; /* The CPUs that perfglass may use. */

    VECTOR(struct task_times) preempters; /* For each CPU, the tasks that have preempted the threads there. */
    uint32_t waited_on;                   /* The CPU of the gap that is being attributed. */
    struct map times_at_start;            /* From task_times_note_all. */

    /* Maps a tid to the thread's total time on run queues at the last reading, plus one. */
    struct map runnable_times;
    uint64_t runnable_ns; /* How much those times have grown. */
};

/*
 * Opens the events, forks the command if there is one, and initialises `jitter`. Unless `command_output` is
 * -1, it becomes the command's standard output. Close the run even if this fails.
 */
bool target_run_open(struct target_run *run, struct jitter_options *options,
                     struct sampling_options *sampling, char *const *command, int command_output,
                     struct jitter *jitter, struct error *error);
/* Starts the command and the measurement. */
void target_run_go(struct target_run *run);
/* Reads the rings. Returns the longest time until the next call, or 0 if the run is over. */
uint64_t target_run_poll(struct target_run *run);
/* Stops measuring, finishes `jitter`, and adds advice. */
void target_run_end(struct target_run *run);
/* Measures until the threads or the command end, a limit of the plan is reached, or a signal ends the run. */
void target_run_to_end(struct target_run *run);
/* Ends a command that still runs, and returns its exit status. Without a command, that is 0. */
int target_run_end_command(struct target_run *run);
void target_run_close(struct target_run *run);
