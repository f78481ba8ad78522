/*
 * Runs numbered jobs on all cores, and provides what jobs need to cooperate: lazy initialisation, scoped
 * locks and ordered output.
 */
#pragma once

#include "base/output.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_WORKERS = 32 };

/* The number of worker threads: the CPUs that this process may use, or $PERFGLASS_THREADS. */
unsigned workers_available(void);

/*
 * `worker` is below workers_available(). Jobs with the same `worker` never run at once, so it can index
 * per-thread state.
 */
typedef void job_function(void *context, unsigned worker, size_t job);

/* Runs jobs 0 to count-1, started in that order, and returns when all are done. */
void workers_run(size_t count, job_function *function, void *context);

/* How far the outermost workers_run or other long step has come, for a progress line. */
void progress_set(size_t done, size_t total);
double progress_fraction(void);

/* Starts a thread that handles no asynchronous signals. */
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

/*
 * Lazy initialisation of shared data. A zeroed struct means that it has not been done yet. Use it like this:
 *     if (once_begin(&once)) { ...; once_end(&once); }
 */
struct once {
    atomic_bool done;
    pthread_mutex_t mutex;
};

bool once_claim(struct once *once);
void once_end(struct once *once);

static inline bool once_done(struct once *once)
{
    return atomic_load_explicit(&once->done, memory_order_acquire);
}

static inline bool once_begin(struct once *once)
{
    return !once_done(once) && once_claim(once);
}

/* Holds the mutex to the end of the scope. */
#define LOCKED(mutex)                                                                                        \
    __attribute__((unused)) CLEANUP(mutex_release) pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), mutex)

static inline void mutex_release(pthread_mutex_t **held)
{
    pthread_mutex_unlock(*held);
}

/* Lets jobs write to one descriptor in job order. To start, zero it and set the descriptor. */
struct ordered_writer {
    int descriptor;
    atomic_int failure; /* errno of the first write that failed */
    size_t skip;        /* bytes to drop from the very start, such as a first comma */
    atomic_size_t turn; /* the job that may write now */
    pthread_mutex_t mutex;
    pthread_cond_t turn_changed;
};

/*
 * Waits for the job's turn, then writes and empties `out`. Every job must end with a call that has `last`
 * set.
 */
void ordered_write(struct ordered_writer *writer, size_t job, struct output *out, bool last);

/*
 * The job whose turn it is writes in blocks of ORDERED_BLOCK bytes. Others buffer up to ORDERED_BACKLOG
 * bytes, and then wait.
 */
enum { ORDERED_BLOCK = 128 << 10, ORDERED_BACKLOG = 12 << 20 };

/* Writes `out` if enough has gathered. Call it between lines. */
static inline void ordered_spill(struct ordered_writer *writer, size_t job, struct output *out)
{
    if (out->size >= ORDERED_BLOCK && (out->size >= ORDERED_BACKLOG || writer->turn == job))
        ordered_write(writer, job, out, false);
}
