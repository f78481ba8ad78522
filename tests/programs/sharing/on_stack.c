/* An object on the main thread's stack.
 * Expect false: stats.rx stats.tx
 */
#include "harness.h"

struct stats {
    long rx;
    int unused;
    APART long tx;
};

static void work(void *object, int thread)
{
    struct stats *stats = object;
    if (thread % 2) {
        REPEAT BUMP(stats->rx);
    } else {
        REPEAT BUMP(stats->tx);
    }
}

int main(int count, char **arguments)
{
    ONE_LINE struct stats stats = {0};
    return run_threads(arguments, work, &stats);
}
