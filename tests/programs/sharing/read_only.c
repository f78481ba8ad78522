/* All threads read one line.
 * Expect nothing
 */
#include "harness.h"

struct table {
    long a, b;
};

static void work(void *object, int thread)
{
    struct table *table = object;
    if (thread % 2) {
        REPEAT if (table->a) abort();
    } else {
        REPEAT if (table->b) abort();
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct table)));
}
