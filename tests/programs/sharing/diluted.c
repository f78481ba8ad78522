/* Counters among other work.
 * Expect false: stats.rx stats.tx
 */
#include "harness.h"

struct stats {
    long rx;
    int unused;
    APART long tx;
};

static SEPARATE unsigned long mix(unsigned long value)
{
    for (int i = 0; i < 12; i++)
        value = (value ^ value >> 7) * 0x9e3779b97f4a7c15;
    return value;
}

static void work(void *object, int thread)
{
    struct stats *stats = object;
    if (thread % 2) {
        REPEAT __atomic_fetch_add(&stats->rx, mix(i), __ATOMIC_RELAXED);
    } else {
        REPEAT __atomic_fetch_add(&stats->tx, mix(i), __ATOMIC_RELAXED);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct stats)));
}
