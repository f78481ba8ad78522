/* Random updates of a large table.
 * Expect nothing
 */
#include "harness.h"

enum { ENTRIES = 1 << 21 };

static __thread unsigned long seed;

static void work(void *object, int thread)
{
    long *table = object;
    REPEAT table[(seed = seed * 6364136223846793005 + 2 * thread + 1) >> 43]++;
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(long[ENTRIES])));
}
