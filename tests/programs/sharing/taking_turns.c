/* Threads that use one line in turns of a few milliseconds.
 * Expect nothing
 */
#include "harness.h"

#define TURN 0.003

struct stats {
    long rx;
    int unused;
    APART long tx;
};

static void work(void *object, int thread)
{
    struct stats *stats = object;
    if ((long)(now() / TURN) % settings.threads != thread)
        return;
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
