/* Two unrelated globals that the linker put side by side.
 * Expect false: hits misses
 */
#include "harness.h"

#define BESIDE __attribute__((section(".data.counters"))) APART

BESIDE long hits;
BESIDE long misses;

static void work(void *object, int thread)
{

    if (thread % 2) {
        REPEAT BUMP(hits);
    } else {
        REPEAT BUMP(misses);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, NULL);
}
