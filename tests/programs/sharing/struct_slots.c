/* A heap array with a struct for each thread.
 * Expect false: slot.count
 */
#include "harness.h"

struct slot {
    APART int count;
    int spare;
};

static void work(void *object, int thread)
{
    struct slot *slots = object;
    REPEAT BUMP(slots[thread].count);
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct slot[MOST_THREADS])));
}
