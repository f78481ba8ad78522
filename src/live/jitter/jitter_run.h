/*
 * Runs `jitter` with its own spinning threads. Each measured CPU has a spinner (spin.h) and its probes. The
 * calling thread reads their queues and finds the cause of each gap. It moves to an unmeasured CPU if it may
 * use one.
 *
 *     jitter_run_open, jitter_run_to_end, jitter_run_close
 *
 * With a snapshot, the recorder's run loop calls jitter_run_go, jitter_run_poll and jitter_run_end instead.
 */
#pragma once

#include "kernel/jitter/idle_limit.h"
#include "kernel/jitter/noise_counts.h"
#include "kernel/jitter/spin.h"
#include "kernel/jitter/task_times.h"
#include "live/jitter/jitter_file.h"
#include "live/jitter/jitter_probes.h"
#include "live/run/run.h"

struct jitter_options {
    /* jitter_choose_cpus checks and completes these. */
    int_vector cpus;
    struct spin_plan plan; /* Its limits and its trigger also hold for the user's threads. */
    /* Follow every context switch on the CPUs, not only the spinners' own. */
    bool all_tasks;
    struct idle_limit idle_limit;                           /* The caller holds it during the run. */
    struct jitter_file *file;                               /* It is flushed at intervals during the run. */
    void (*on_start)(const struct jitter_options *options); /* It is optional. */
};

/* One measured CPU. */
struct watch {
    struct spinner spinner;
    struct thread_probes probes;
    struct attribution attribution;
    struct task_times preempters; /* The tasks that have recently preempted the spinner. */
    /* The task that is preempting the spinner now. Its tid is 0 while the spinner runs. */
    struct mark preempter;
    const struct map *times_at_start;
    struct queued_gap last;      /* The previous entry from the spinner's queue. */
    struct spin_totals reported; /* The spinner's totals at the end of the last interval. */
    uint64_t smis;               /* The SMIs in the current interval. */
    uint64_t thermal_throttles;  /* The kernel's count at the end of the last interval. */
};

struct jitter_run {
    struct jitter_options *options;
    struct jitter *jitter;
    struct probe_set probes;
    struct watch *watches;
    size_t watch_count;
    struct run loop;
    uint64_t longest_sleep; /* How long the loop may sleep before the queues are read again. */
    int shared_cpu;         /* The measured CPU on which the calling thread must run, or -1. */
    u64_vector working;     /* The latest times at which that thread began or ended some work. */
    uint64_t interval_began;
    struct map interrupts;        /* Maps label and CPU to the last count in /proc/interrupts, plus one. */
    struct throttling throttling; /* The cgroup's totals at the end of the last interval. */
    struct map times_at_start;    /* From task_times_note_all. */
};

/*
 * Checks the chosen CPUs. If there are none, chooses all that this process may use, except the first of
 * several.
 */
bool jitter_choose_cpus(int_vector *cpus, struct error *error);
/*
 * Moves the calling thread off these CPUs, and returns -1. If it may use no other, it stays on the first of
 * them, and returns that.
 */
int jitter_keep_off(const int_vector *cpus);

/* Starts the spinners' threads and initialises `jitter`. Close the run even if this fails. */
bool jitter_run_open(struct jitter_run *run, struct jitter_options *options, struct jitter *jitter,
                     struct error *error);
/* Lets the spinners begin to measure. */
void jitter_run_go(struct jitter_run *run);
/* Reads the queues. Returns the longest time until the next call, or 0 once all spinners have ended. */
uint64_t jitter_run_poll(struct jitter_run *run);
/* Stops the spinners, finishes `jitter`, and adds advice. */
void jitter_run_end(struct jitter_run *run);
void jitter_run_close(struct jitter_run *run);

/* Measures until a limit of the plan is reached, or a signal ends the run. */
void jitter_run_to_end(struct jitter_run *run);
