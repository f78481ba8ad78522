/*
 * Each thread's schedule: when it was running, runnable and blocked. It is built from events in time order,
 * from a file or live, and keeps only totals. A caller that needs the intervals gets each as it ends.
 *
 * A thread's intervals follow one another without a gap, from its start or that of the observation to its
 * exit or the end of the observation. A blocked interval ends at the wake-up if that was recorded, and
 * otherwise when the thread runs again. It is not thread-safe.
 */
#pragma once

#include "model/tasks/schedule_events.h"

/* Values of `waker` other than a tid. */
enum { WAKER_UNKNOWN = NO_TASK, WAKER_INTERRUPT = 0 };

struct thread_interval {
    uint64_t start, end;
    /* When the state was entered. It precedes `start` if schedule_advance has reported an earlier part. */
    uint64_t entered;
    enum thread_state state;
    enum thread_state next; /* STATE_UNKNOWN if the thread or the observation ends */
    int32_t cpu;            /* on which the thread ran last, or NO_CPU */
    int32_t waker_pid, waker;
    bool is_uninterruptible; /* Only sched_switch says so. */
    bool is_unfinished;      /* The thread was still in this state at `end`. */
    /* The switch in was not recorded, so the thread was already running for an unknown time before `end`. */
    bool is_upper_bound;
};

struct scheduled_thread {
    int32_t pid, tid;
    uint64_t start, end; /* Its start and end within the observation. `end` is 0 until it has exited. */
    bool was_born;       /* Its fork, or the exec of the launched command, was recorded. */
    uint64_t times[THREAD_STATES];
    /*
     * The time that the thread waited for a CPU according to the kernel, minus the length of its runnable
     * intervals. That time lies at the ends of blocked intervals whose wake-ups were not recorded. It can be
     * negative while the readings lag behind.
     */
    int64_t wake_up_delay;
    void *data; /* for the caller */

    /* The rest is private to schedule.c. */
    struct thread_interval current;
    bool is_followed;     /* It has had a record of its own. Other threads' records can name any thread. */
    bool is_observed;     /* `current` is open. */
    bool may_be_runnable; /* `current` is running, unless the next record is a switch in. */
    /*
     * When other threads' records said that it was woken and switched in, before it had a record of its own.
     */
    uint64_t woken_at, ran_at;
    uint64_t delay_reading; /* The last run-queue delay, plus one; 0 if there is none. */
    uint64_t runnable_at_reading;
    /* What the sched_switch tracepoint said about this switch, for the switch record that follows it. */
    bool will_be_preempted, will_be_uninterruptible;
};

typedef void interval_visitor(void *context, struct scheduled_thread *thread,
                              const struct thread_interval *interval);

/* To start, zero it and set the first three members. */
struct schedule {
    const struct schedule_decoder *decoder;
    interval_visitor *visit; /* may be NULL; an interval may be empty */
    void *context;

    /* The threads that are followed, in the order of their first records. A tid can recur. */
    VECTOR(struct scheduled_thread *) threads;
    uint64_t start; /* the start of the observation, or of its latest part; 0 until it has begun */
    uint64_t now;   /* the time of the last event */
    bool is_paused;
    struct map by_tid;
    /* Maps a tid in the initial pid namespace to the recorded one. It is empty unless the two differ. */
    struct map local_tids;
};

/* Returns the event's thread, or NULL if that is not followed. */
struct scheduled_thread *schedule_add(struct schedule *schedule, const struct schedule_event *event);
/* Reports and counts the open intervals as far as `time`. They stay open. */
void schedule_advance(struct schedule *schedule, uint64_t time);
/* Ends the open intervals at the time of the last event. */
void schedule_finish(struct schedule *schedule);
/* The newest thread with this id, or NULL. */
struct scheduled_thread *schedule_find(const struct schedule *schedule, int32_t tid);
/* Frees the threads that have exited. The caller must have released their `data`. */
void schedule_forget_exited(struct schedule *schedule);
void schedule_free(struct schedule *schedule);

/* The thread's total in a state, with `wake_up_delay` moved from blocked to runnable. */
uint64_t scheduled_thread_time(const struct scheduled_thread *thread, enum thread_state state);

struct recording;
/* The visitor is called after the schedule has taken the record. `thread` is the result of schedule_add. */
typedef void scheduled_record_visitor(void *context, struct scheduled_thread *thread,
                                      const struct typed_record *record);
/* Adds all of a recording, and finishes the schedule. `visit` may be NULL, and gets the same `context`. */
void schedule_read_recording(struct schedule *schedule, const struct recording *recording,
                             scheduled_record_visitor *visit);
