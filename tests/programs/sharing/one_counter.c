/* One counter for all threads. With -DPADDED there is one for each thread.
 * Expect true: meter.total
 */
#include "harness.h"

struct meter {
    APART long total;
};

#ifdef PADDED
#define OWN thread
#else
#define OWN 0
#endif

static void work(void *object, int thread)
{
    struct meter *meters = object;
    REPEAT BUMP(meters[OWN].total);
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct meter[MOST_THREADS])));
}
