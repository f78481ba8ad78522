/* An object on the main thread's stack.
 * Expect false: stats.rx stats.tx
 */
#include "stats.h"

int main(int count, char **arguments)
{
    ONE_LINE struct stats stats = {0};
    return run_threads(arguments, count_atomically, &stats);
}
