/* An array of structs inside a heap object.
 * Expect false: pool.workers[].done
 */
#include "harness.h"

struct worker {
    APART int done;
    int failed;
};

struct pool {
    char name[64];
    struct worker workers[MOST_THREADS];
};

static void work(void *object, int thread)
{
    struct pool *pool = object;
    REPEAT BUMP(pool->workers[thread].done);
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct pool)));
}
