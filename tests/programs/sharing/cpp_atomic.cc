/* std::atomic members of a class with a base.
 * Expect false: Ring.head_ Ring.tail_
 */
#include "harness.h"

#include <atomic>
#include <new>

struct Named {
    virtual ~Named() = default;
};

class Ring : public Named
{
  public:
    void push()
    {
        head_.fetch_add(1, std::memory_order_relaxed);
    }
    void pop()
    {
        tail_.fetch_add(1, std::memory_order_relaxed);
    }

  private:
    APART std::atomic<long> head_{0};
    APART std::atomic<long> tail_{0};
};

static void work(void *object, int thread)
{
    Ring *ring = static_cast<Ring *>(object);
    if (thread % 2) {
        REPEAT ring->push();
    } else {
        REPEAT ring->pop();
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new (new_lines(sizeof(Ring))) Ring);
}
