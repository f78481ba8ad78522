/* Members of unions, identified by the width of the access.
 * Expect false: cell.first.wide cell.second.narrow
 */
#include "harness.h"

union number {
    long wide;
    int narrow;
};

struct cell {
    union number first;
    APART union number second;
};

static void work(void *object, int thread)
{
    struct cell *cell = object;
    if (thread % 2) {
        REPEAT BUMP(cell->first.wide);
    } else {
        REPEAT BUMP(cell->second.narrow);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct cell)));
}
