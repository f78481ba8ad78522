/* Memory that one thread uses alone, frees, and gets back for a contended object.
 * Expect false: stats.rx stats.tx
 */
#include "stats.h"

struct scratch {
    long total, spare, last;
};

static SEPARATE void use_alone(struct scratch *scratch)
{
    for (double end = now() + 0.1; now() < end;)
        REPEAT scratch->last = scratch->total++;
}

int main(int count, char **arguments)
{
    char *block = malloc(512);
    use_alone((struct scratch *)(block + -(size_t)block % 128));
    free(block);
    block = malloc(512);
    return run_threads(arguments, count_atomically, block + -(size_t)block % 128);
}
