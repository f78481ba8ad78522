/* Plain increments of a heap object.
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
        REPEAT stats->rx++;
    } else {
        REPEAT stats->tx++;
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct stats)));
}
