/*
 * A live run: a spinner with its probes on each CPU, and the calling thread, which turns what they queue into
 * gaps with causes. That thread moves to an unmeasured CPU if it may use one.
 *
 *     open; go; turn until it returns 0; end; close
 */
#pragma once

#include "kernel/jitter/noise_counts.h"
#include "kernel/jitter/spin.h"
#include "kernel/jitter/task_times.h"
#include "live/jitter/jitter_file.h"
#include "live/jitter/jitter_probes.h"
#include "live/run/run.h"

struct jitter_options {
    int_vector cpus; /* jitter_choose_cpus settles these */
    struct spin_plan plan;
    bool all_tasks;
    struct jitter_file *file;                               /* flushed now and then */
    void (*on_start)(const struct jitter_options *options); /* optional */
};

/* One measured CPU. */
struct watch {
    struct spinner spinner;
    struct thread_probes probes;
    struct attribution attribution;
    struct task_times rivals;
    struct mark rival; /* the task that took the CPU, while our thread is away */
    const struct map *times_at_start;
    struct spun_gap last;
    struct spin_totals told; /* as of the last interval */
    uint64_t smis, thermal_throttles;
};

struct jitter_run {
    struct jitter_options *options;
    struct jitter *jitter;
    struct probe_set probes;
    struct watch *watches;
    size_t watch_count;
    struct run loop;
    uint64_t longest_sleep; /* How long the loop may sleep before the queues are read again. */
    int shared_cpu;         /* the measured CPU that we work on, or -1 */
    u64_vector working;     /* there: when we were last at work */
    uint64_t interval_began;
    struct map interrupts; /* by label and CPU: the last count, plus one */
    struct throttling throttling;
    struct map times_at_start;
};

/* Checks the chosen CPUs. If there are none, takes all that we may use, but for the first of several. */
bool jitter_choose_cpus(int_vector *cpus, struct error *error);
/* Moves the calling thread off these CPUs. If it may use no other, it stays on the first, and that is
 * returned; otherwise -1. */
int jitter_keep_off(const int_vector *cpus);

/* Begins `jitter`. Close the run even if this fails. */
bool jitter_run_open(struct jitter_run *run, struct jitter_options *options, struct jitter *jitter,
                     struct error *error);
void jitter_run_go(struct jitter_run *run);
/* Returns how long the next turn may wait, or 0 once all spinners have ended. */
uint64_t jitter_run_turn(struct jitter_run *run);
/* Stops the spinners, finishes `jitter`, and adds advice. */
void jitter_run_end(struct jitter_run *run);
void jitter_run_close(struct jitter_run *run);

/* go, turn and end, until a limit or a signal. */
void jitter_run_to_end(struct jitter_run *run);
