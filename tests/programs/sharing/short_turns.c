/* Threads that use one line one after another, in turns shorter than the time between samples.
 * Expect nothing
 */
#include "harness.h"

struct stats {
    long rx, tx;
};

static struct {
    int thread;
} ONE_LINE turn;

static void work(void *object, int thread)
{
    struct stats *stats = object;
    if (__atomic_load_n(&turn.thread, __ATOMIC_ACQUIRE) != thread) {
        if (settings.threads > 2)
            sched_yield();
        return;
    }
    for (double end = now() + 0.0002; now() < end;)
        REPEAT *(thread % 2 ? &stats->rx : &stats->tx) += 1;
    __atomic_store_n(&turn.thread, (thread + 1) % settings.threads, __ATOMIC_RELEASE);
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct stats)));
}
