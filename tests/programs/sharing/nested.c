/* Nested structs, reached through inlined code.
 * Expect false: link.in.bytes link.out.bytes
 */
#include "harness.h"

struct flow {
    APART long packets;
    long bytes;
};

struct link {
    struct flow in, out;
};

static inline void account(struct flow *flow)
{
    BUMP(flow->bytes);
}

static void work(void *object, int thread)
{
    struct link *link = object;
    if (thread % 2) {
        REPEAT account(&link->in);
    } else {
        REPEAT account(&link->out);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct link)));
}
