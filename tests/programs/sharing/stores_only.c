/* Plain stores, whose stall is sampled at some later store.
 * Expect false: beats.left beats.right
 */
#include "harness.h"

struct beats {
    long left;
    APART long right;
};

static SEPARATE void scribble(long value)
{
    volatile long notes[4];
    notes[0] = notes[1] = notes[2] = notes[3] = value;
    (void)notes;
}

static void work(void *object, int thread)
{
    struct beats *beats = object;
    if (thread % 2) {
        REPEAT scribble(beats->left = i);
    } else {
        REPEAT scribble(beats->right = i);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct beats)));
}
