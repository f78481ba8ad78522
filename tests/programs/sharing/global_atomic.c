/* Two atomic counters in a global struct.
 * Expect false: stats.rx stats.tx
 */
#include "stats.h"

ONE_LINE struct stats stats;

static void work(void *object, int thread)
{
    if (thread % 2) {
        REPEAT BUMP(stats.rx);
    } else {
        REPEAT BUMP(stats.tx);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, NULL);
}
