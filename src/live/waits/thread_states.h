/*
 * Follows which of the target's threads are blocked, by reading the switch rings, and collects the switch
 * records and the "wait-fact" samples (see wait_records.h) for the recording. It is not thread-safe.
 *
 * The rings are read one after the other, so a thread's records can arrive out of order. The record with the
 * latest time gives its state.
 */
#pragma once

#include "format/waits/wait_records.h"
#include "live/waits/switch_rings.h"

/*
 * A thread's pace is slow if its last wait was long. Slow threads have a list of their own. Otherwise, the
 * idle threads of a large pool, which wake on a timeout, could use up the poller's time, and leave none for
 * the few threads that do the work.
 */
enum thread_pace { PACE_FAST, PACE_SLOW, PACES };

struct followed_thread {
    int32_t pid, tid;
    int32_t cpu;
    uint64_t since; /* The time of its newest record. Its state changes only when this time does. */
    enum initial_state state;
    bool is_unknown; /* `state` must be read from /proc, because no record has given it. */
    bool has_exited;
    enum thread_pace pace;
    bool is_listed[PACES]; /* Whether it is in `changed` for each pace. */
    uint64_t listed_at;    /* When it was last put into the list for PACE_SLOW. */
};

struct thread_states {
    struct switch_rings *rings;
    const struct event *fact_event;
    const struct target *target;
    int clock;

    struct map threads; /* By tid. */
    /* The threads whose state has changed, in that order. The owner removes them. */
    int_vector changed[PACES];
    /* The threads that have exited or have executed a program. The owner removes them. */
    int_vector replaced;
    struct output records; /* Whole records for the recording. The owner removes them. */
    /* Whether records are being collected, as they are between FACT_BEGIN and FACT_END. */
    bool is_observing;
    uint64_t boundary; /* The time of the last FACT_BEGIN or FACT_END. */
    uint64_t losses;   /* How many FACT_LOST have been written. */

    /* The rest is private. */
    struct events layout;
    u64_vector ring_times; /* The time of the last record in each ring. */
    /*
     * The threads whose exit was seen in this call of thread_states_sweep, and in the call before. They are
     * not forgotten yet, because older records of theirs may still arrive.
     */
    int_vector exited[2];
    bool has_unknown;
    struct output raw;
};

/* Set the first four members before this call. `layout` is what the rings were opened with. */
void thread_states_init(struct thread_states *states, const struct perf_event_attr *layout);
void thread_states_free(struct thread_states *states);

/* Reads all records that have arrived. Afterwards, the result of an earlier thread_states_find is invalid. */
void thread_states_sweep(struct thread_states *states);
/* After records were lost, reads the unknown states from /proc. */
void thread_states_recover(struct thread_states *states);

static inline struct followed_thread *thread_states_find(const struct thread_states *states, int32_t tid)
{
    return map_get_pointer(&states->threads, (uint32_t)tid, 0);
}

/* Adds the thread to the list in `changed` for its pace, unless it is already there. */
void thread_states_list_as_changed(struct thread_states *states, struct followed_thread *thread);
/* Writes FACT_BEGIN and each thread's state, and lists all threads as changed. */
void thread_states_begin(struct thread_states *states);
/*
 * Writes the run-queue delay of each thread that has changed, and FACT_END. The owner clears `is_observing`.
 */
void thread_states_end(struct thread_states *states);
/* Does nothing unless `is_observing`. `thread` is NULL for a fact that is not about a thread. */
void thread_states_add_fact(struct thread_states *states, const struct followed_thread *thread, uint64_t time,
                            struct wait_fact fact);
