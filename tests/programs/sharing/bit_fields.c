/* A bit-field that is read, beside a counter.
 * Expect false: state.mode state.ticks
 */
#include "harness.h"

struct state {
    unsigned mode : 12;
    unsigned : 0;
    APART long ticks;
};

static void work(void *object, int thread)
{
    struct state *state = object;
    if (thread % 2) {
        REPEAT BUMP(state->ticks);
    } else {
        REPEAT if (state->mode == 7) abort();
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct state)));
}
