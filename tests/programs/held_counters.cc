/* Two threads update neighbouring counters, which they reach through the holder that a macro chooses. */
#include "sharing/harness.h"

#include <array>
#include <atomic>
#include <memory>

struct alignas(64) Counters {
    std::atomic<long> sent{0}, received{0};
};
struct Policy {
};
using Slots = std::array<std::atomic<int>, 16>;

struct Server {
#ifdef UNIQUE_POINTER
    std::unique_ptr<Counters> counters = std::make_unique<Counters>();
#else
    [[no_unique_address]] Policy policy;
    Counters *counters = new Counters;
#endif
};

__attribute__((noinline)) void send(Server *server)
{
    server->counters->sent++;
}

__attribute__((noinline)) void receive(Server *server)
{
    server->counters->received++;
}

template <int index> __attribute__((noinline)) void count_in(Slots *slots)
{
    (*slots)[index]++;
}

static void work(void *object, int thread)
{
#ifdef ARRAY
    REPEAT(thread % 2 ? count_in<1> : count_in<0>)(static_cast<Slots *>(object));
#else
    REPEAT(thread % 2 ? receive : send)(static_cast<Server *>(object));
#endif
}

int main(int count, char **arguments)
{
#ifdef ARRAY
    return run_threads(arguments, work, new (new_lines(sizeof(Slots))) Slots());
#else
    return run_threads(arguments, work, new Server);
#endif
}
