/*
 * Finds the gaps in the user's own threads. Unlike a spinner, such a thread does not report that it was kept
 * from running, so its gaps are made from the kernel's events:
 *
 * - An interrupt or a softirq lasts from its entry to its exit.
 * - A page fault lasts until it completes, even if the thread sleeps meanwhile.
 * - A preemption lasts until the thread is switched in again. So does the wait after a wake-up.
 *
 * Any other sleep is the thread's choice, and is no gap. The softirqs and the preemption with which an
 * interrupt ends belong to that interrupt's gap. attribution.h then divides each gap among its causes.
 */
#pragma once

#include "analysis/jitter/switch_log.h"

enum thread_event_type {
    THREAD_HANDLER,     /* The mark is the entry or exit of an interrupt or a softirq, or is an NMI. */
    THREAD_FAULT_BEGIN, /* A fault that ends in a signal has no THREAD_FAULT_END. */
    THREAD_FAULT_END,   /* The mark has the cause. */
    THREAD_FAULT_STACK, /* It carries a better stack for the fault that ends just before or after it. */
    /* If the mark is a MARK_TASK, it names the next task, and a switch record follows. */
    THREAD_PREEMPTED,
    THREAD_SLEEPS,
    THREAD_WOKEN, /* It is ignored unless it is for a known thread that sleeps. */
    THREAD_SWITCHED_IN,
    THREAD_EXITS,
    /* The state of a thread that existed before the run. A runnable one may or may not be on a CPU. */
    THREAD_FOUND_ASLEEP,
    THREAD_FOUND_RUNNABLE,
    /*
     * The thread's CPU time has grown. This shows that a thread that was found runnable, and has had no other
     * event, is on a CPU.
     */
    THREAD_HAS_RUN,
    /* These belong to no thread. */
    CPU_SWITCHES, /* The mark is a MARK_TASK, from a trace of every switch on the CPU. */
    RECORDS_LOST,
};

struct thread_event {
    uint64_t time;
    enum thread_event_type type;
    int32_t pid, tid;
    uint32_t cpu;
    uint32_t stack;    /* A stack of gap_stacks.h, or NO_GAP_STACK. */
    bool next_is_idle; /* With a MARK_TASK: the next task is the idle task. */
    const char *name;  /* The thread's name, from the run's `names`; or NULL. */
    struct mark mark;  /* Its time is not used. */
};
typedef VECTOR(struct thread_event) thread_events;

struct watched_cpu {
    struct switch_log log;
    /*
     * The tid of the thread whose tracepoint has already named the next task. It is reset to 0 when the
     * switch record of that same switch arrives.
     */
    int named_by;
    uint64_t watched_ns; /* The measured time of the threads on this CPU, in the current interval. */
};

/* The caller sets the members up to `context`, and zeroes the rest. */
struct thread_gaps {
    struct attribution attribution;
    bool sees_all_switches; /* There are CPU_SWITCHES events. */
    /* Receives each gap, and must add it to the run. Gaps of different threads may be out of order. */
    void (*on_gap)(void *context, const struct gap *gap);
    /* Called for each task with a tid in a gap, before the gap is attributed. It is optional. */
    void (*on_task)(void *context, uint32_t cpu, const struct mark *task, uint64_t ns);
    void *context;

    thread_events pending; /* The caller appends events, in any order. */
    uint64_t off_cpu_ns;   /* The sum of all preemptions, and of the sleeps in faults. */
    bool has_wake_ups;     /* Some thread has run again after a voluntary sleep. */

    uint64_t now;                    /* The events up to this time have been applied. */
    struct map threads;              /* Maps a tid to its `struct watched_thread`. */
    VECTOR(struct watched_cpu) cpus; /* A CPU's number is its index. */
};

/* Applies the pending events up to `horizon`. No event before that time may be appended later. */
void thread_gaps_advance(struct thread_gaps *gaps, uint64_t horizon);
/* Appends the CPU of each thread that was running or runnable at the latest horizon. */
void thread_gaps_list_cpus(const struct thread_gaps *gaps, u32_vector *cpus);
/* Ends an interval of the run: adds to the run the time that was measured since the last call. */
void thread_gaps_end_interval(struct thread_gaps *gaps, uint64_t lost_records);
/* Ends all threads at the latest horizon. If a thread is still waiting for a CPU then, that wait is a gap. */
void thread_gaps_finish(struct thread_gaps *gaps);
void thread_gaps_free(struct thread_gaps *gaps);
