/*
 * The thread that catches waits. At random intervals it reads each thread that has blocked since the poll
 * before: its system call, what the call waits for, and a copy of its stack. It keeps a read only if the
 * switch records show that the thread did not run meanwhile. It unwinds nothing and writes no file, so that
 * its polls stay regular. Its owner takes the results in batches.
 */
#pragma once

#include "base/cpu_budget.h"
#include "live/waits/thread_states.h"
#include "live/waits/wait_catch.h"

#include <pthread.h>

struct wait_batch {
    struct output records; /* Switch records and facts. */
    VECTOR(struct wait_catch) catches;
    size_t stack_bytes;
    unsigned limits; /* The bits of `enum wait_limit` that have applied so far. */
    uint64_t losses; /* How many FACT_LOST have been written so far. */
};

struct wait_poller {
    /* The owner sets these three, and initialises `states`, before the start. */
    struct thread_states states;
    bool reads_kernel_stacks;
    unsigned limits; /* The bits of `enum wait_limit`. */
    /* The owner may set these too. The polling thread calls the function for each wait that it reads. */
    void (*see_wait)(void *context, int32_t pid, uint64_t return_address, const struct caught_wait *wait);
    void *context;
    struct interpreters *interpreters; /* The owner may set this too. */

    int batch_is_due; /* An eventfd that is readable when the owner should take the batch soon. */

    /* The rest is private. The mutex guards `states`, `limits` and the members up to the next comment. */
    pthread_mutex_t mutex;
    struct wait_batch batch;
    uint64_t observation; /* It changes whenever an observation begins or ends. */
    uint64_t batches;     /* How many have been taken. */
    struct wait_fact polling;
    uint64_t polling_written_at;
    bool has_asked_owner, must_stop;

    /* Only the polling thread uses these. */
    struct blocked_reader reader;
    struct interpreter_reader interpreter_reader;
    struct map seen_sockets; /* By inode. */
    uint64_t socket_announced_at;
    int_vector candidates, slow_candidates;
    struct cpu_budget budget, slow_budget;
    /*
     * Both times count from the last call of charge_poll. `sweeping_time` was spent on reading the rings.
     * `unbudgeted_time` was spent on the threads of PACE_SLOW and on each thread's first read, and
     * charge_poll must leave it out.
     */
    uint64_t sweeping_time, unbudgeted_time;

    pthread_t thread;
    bool is_running;
    int interruption; /* An eventfd that wakes the polling thread. */
};

bool wait_poller_start(struct wait_poller *poller, struct error *error);
/* Ends the thread. The last batch can still be taken. */
void wait_poller_stop(struct wait_poller *poller);
void wait_poller_free(struct wait_poller *poller);

/* Begins or ends an observation. Nothing is collected between two observations. */
void wait_poller_observe(struct wait_poller *poller, bool observes);
/* Moves what has been collected to `batch`, which must be empty. */
void wait_poller_take(struct wait_poller *poller, struct wait_batch *batch);
/*
 * Ends the observation, moves what has been collected to the empty `batch`, and begins the next observation
 * without a gap.
 */
void wait_poller_take_and_begin(struct wait_poller *poller, struct wait_batch *batch);

/* Whether the thread is still in the wait that was caught, and so has not run since. */
bool wait_poller_wait_lasts(struct wait_poller *poller, const struct wait_catch *caught);

/* Empties a batch, and keeps its memory for reuse. */
void wait_batch_clear(struct wait_batch *batch);
void wait_batch_free(struct wait_batch *batch);
