/* The instruction after the access is also the target of a jump.
 * Expect false: stats.rx stats.tx
 */
#include "harness.h"

struct stats {
    long rx;
    APART long tx;
};

#define BUMP_UNLESS(skip, counter)                                                                           \
    __asm__ volatile("test %1, %1; jnz 1f; lock incq %0; 1: test %1, %1; jnz 2f; nop; 2:"                    \
                     : "+m"(counter)                                                                         \
                     : "r"(skip))

static void work(void *object, int thread)
{
    struct stats *stats = object;
    if (thread % 2) {
        REPEAT BUMP_UNLESS(0, stats->rx);
    } else {
        REPEAT BUMP_UNLESS(0, stats->tx);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct stats)));
}
