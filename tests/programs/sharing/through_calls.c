/* A pointer that a call returns, and that no variable holds.
 * Expect false: stats.rx stats.tx
 */
#include "harness.h"

struct stats {
    long rx;
    int unused;
    APART long tx;
};

static void *volatile registry;

SEPARATE struct stats *current(void)
{
    return registry;
}

static void work(void *object, int thread)
{

    if (thread % 2) {
        REPEAT BUMP(current()->rx);
    } else {
        REPEAT BUMP(current()->tx);
    }
}

int main(int count, char **arguments)
{
    registry = new_lines(sizeof(struct stats));
    return run_threads(arguments, work, NULL);
}
