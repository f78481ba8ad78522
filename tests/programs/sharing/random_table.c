/* Random updates of a large table.
 * Expect nothing
 */
#include "harness.h"

#ifndef INDEX_BITS
#define INDEX_BITS 21
#endif
enum { ENTRIES = 1 << INDEX_BITS };

static __thread unsigned long seed;

static void work(void *object, int thread)
{
#ifdef TABLE_FOR_EACH_THREAD
    long *table = (long *)object + (size_t)thread * ENTRIES;
#else
    long *table = object;
#endif
    REPEAT table[(seed = seed * 6364136223846793005 + 2 * thread + 1) >> (64 - INDEX_BITS)]++;
}

int main(int count, char **arguments)
{
    configure(arguments);
    return run_threads(arguments, work, new_lines(sizeof(long[ENTRIES]) * (size_t)settings.threads));
}
