/* A global array with a slot for each thread.
 * Expect false: counts[]
 */
#include "harness.h"

#ifdef PADDED
enum { STEP = 16 };
#else
enum { STEP = 1 };
#endif

ONE_LINE long counts[MOST_THREADS * STEP];

static void work(void *object, int thread)
{

    REPEAT BUMP(counts[thread * STEP]);
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, NULL);
}
