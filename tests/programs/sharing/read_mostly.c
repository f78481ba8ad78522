/* A setting that is only read, beside a counter.
 * Expect false: server.limit server.requests
 */
#include "harness.h"

struct server {
    int limit;
    int spare;
    APART long requests;
};

static void work(void *object, int thread)
{
    struct server *server = object;
    if (thread % 2) {
        REPEAT BUMP(server->requests);
    } else {
        REPEAT if (server->limit > i) abort();
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct server)));
}
