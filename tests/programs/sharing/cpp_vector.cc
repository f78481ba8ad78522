/* A std::vector with an element for each thread.
 * Expect false: Tally.seen
 */
#include "harness.h"

#include <atomic>
#include <vector>

struct Tally {
    APART std::atomic<int> seen;
};

static void work(void *object, int thread)
{
    auto &tallies = *static_cast<std::vector<Tally> *>(object);
    REPEAT tallies[thread].seen++;
}

int main(int count, char **arguments)
{
    std::vector<Tally> tallies(MOST_THREADS);
    return run_threads(arguments, work, &tallies);
}
