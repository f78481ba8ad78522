/* Plain increments of a heap object.
 * Expect false: stats.rx stats.tx
 */
#include "stats.h"

int main(int count, char **arguments)
{
    return run_threads(arguments, count_plainly, new_lines(sizeof(struct stats)));
}
