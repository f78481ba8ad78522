/* Each thread uses only thread-local data.
 * Expect nothing
 */
#include "harness.h"

__thread long own;

static SEPARATE void bump(long *counter)
{
    BUMP(*counter);
}

static void work(void *object, int thread)
{

    if (thread % 2) {
        REPEAT own++;
    } else {
        REPEAT bump(&own);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, NULL);
}
