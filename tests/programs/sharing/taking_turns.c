/* Threads that use one line in turns of a few milliseconds.
 * Expect nothing
 */
#include "stats.h"

#define TURN 0.003

static void work(void *object, int thread)
{
    if ((long)(now() / TURN) % settings.threads == thread)
        count_plainly(object, thread);
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct stats)));
}
