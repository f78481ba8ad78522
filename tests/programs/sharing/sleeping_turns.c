/* Threads that use one line one after another, and sleep until their turn.
 * Expect nothing
 */
#include "harness.h"

#include <semaphore.h>

enum { SECOND = 1000000000, LONGEST_WAIT = SECOND / 20 };

struct stats {
    long rx, tx;
};

static struct {
    sem_t semaphore;
} ONE_LINE turns[MOST_THREADS];

static void work(void *object, int thread)
{
    struct stats *stats = object;
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_nsec += LONGEST_WAIT;
    limit.tv_sec += limit.tv_nsec / SECOND;
    limit.tv_nsec %= SECOND;
    if (sem_timedwait(&turns[thread].semaphore, &limit))
        return;
    for (double end = now() + (thread ? 0.0001 : 0.0006); now() < end;)
        REPEAT *(thread % 2 ? &stats->rx : &stats->tx) += 1;
    sem_post(&turns[(thread + 1) % settings.threads].semaphore);
}

int main(int count, char **arguments)
{
    for (int i = 0; i < MOST_THREADS; i++)
        sem_init(&turns[i].semaphore, 0, i == 0);
    return run_threads(arguments, work, new_lines(sizeof(struct stats)));
}
