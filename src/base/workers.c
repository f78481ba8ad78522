#include "base/workers.h"

#include "base/text.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

struct run {
    job_function *function;
    void *context;
    size_t count;
    bool outermost;
    atomic_size_t next_job;
    atomic_uint next_worker;
};

static atomic_uint progress_permille, runs_under_way;

unsigned workers_available(void)
{
    const char *chosen = getenv("PERFGLASS_THREADS");
    uint64_t count;
    cpu_set_t allowed;
    if (!chosen || !text_to_number(chosen, &count))
        count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed)
                                                                    : MOST_WORKERS;
    return (unsigned)MIN(MAX(count, 1), MOST_WORKERS);
}

void progress_set(size_t done, size_t total)
{
    atomic_store_explicit(&progress_permille, (unsigned)(done * 1000 / MAX(total, 1)), memory_order_relaxed);
}

double progress_fraction(void)
{
    return progress_permille / 1000.0;
}

static void *work(void *argument)
{
    struct run *run = argument;
    unsigned worker = run->next_worker++;
    for (size_t job; (job = run->next_job++) < run->count;) {
        if (run->outermost)
            progress_set(job, run->count);
        run->function(run->context, worker, job);
    }
    return NULL;
}

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    bool started = pthread_create(thread, NULL, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

void workers_run(size_t count, job_function *function, void *context)
{
    struct run run = {
        .function = function, .context = context, .count = count, .outermost = runs_under_way++ == 0};
    size_t wanted = count > 1 ? MIN(count, workers_available()) : 1, started = 0;
    pthread_t threads[MOST_WORKERS];
    while (started + 1 < wanted && thread_start(&threads[started], work, &run))
        started++;
    work(&run);
    while (started)
        pthread_join(threads[--started], NULL);
    runs_under_way--;
}

bool once_claim(struct once *once)
{
    pthread_mutex_lock(&once->mutex);
    if (!once_done(once))
        return true;
    pthread_mutex_unlock(&once->mutex);
    return false;
}

void once_end(struct once *once)
{
    atomic_store_explicit(&once->done, true, memory_order_release);
    pthread_mutex_unlock(&once->mutex);
}

static void await_turn(struct ordered_writer *writer, size_t job)
{
    LOCKED(&writer->mutex);
    while (writer->turn != job)
        pthread_cond_wait(&writer->turn_changed, &writer->mutex);
}

void ordered_write(struct ordered_writer *writer, size_t job, struct output *out, bool last)
{
    await_turn(writer, job);
    size_t skipped = MIN(writer->skip, out->size);
    writer->skip -= skipped;
    if (!writer->failure && out->size &&
        !write_all(writer->descriptor, out->data + skipped, out->size - skipped))
        writer->failure = errno;
    out->size = 0;
    if (last) {
        LOCKED(&writer->mutex);
        writer->turn++;
        pthread_cond_broadcast(&writer->turn_changed);
    }
}
