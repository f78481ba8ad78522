// lock_kinds.c with the locks of C++.
#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

#include <unistd.h>

#define SEPARATE __attribute__((noinline, noclone))

struct Cache {
    long hits = 0;
    std::mutex mutex, other;
    std::shared_mutex index;
    std::recursive_mutex nested;
};

struct Scene {
    Cache *cache;
    std::atomic<int> holds{0};
};

std::mutex global;

SEPARATE void keep(Scene &scene)
{
    scene.holds++;
    usleep(60000);
}

#define SCENE(name, Holder, Waiter, lock)                                                                    \
    SEPARATE void hold_##name(Scene &scene)                                                                  \
    {                                                                                                        \
        Holder guard(lock);                                                                                  \
        keep(scene);                                                                                         \
    }                                                                                                        \
    SEPARATE void wait_##name(Scene &scene)                                                                  \
    {                                                                                                        \
        Waiter guard(lock);                                                                                  \
    }

SCENE(global, std::lock_guard, std::lock_guard, global)
SCENE(member, std::lock_guard, std::lock_guard, scene.cache->mutex)
SCENE(other, std::unique_lock, std::unique_lock, scene.cache->other)
SCENE(index, std::unique_lock, std::shared_lock, scene.cache->index)
SCENE(nested, std::scoped_lock, std::scoped_lock, scene.cache->nested)

template <void (*hold)(Scene &), void (*wait)(Scene &)> void play(Cache *cache)
{
    Scene scene{.cache = cache};
    for (int round = 0;; round++) {
        std::thread waiter([&] {
            while (scene.holds == round)
                usleep(1000);
            wait(scene);
        });
        hold(scene);
        waiter.join();
    }
}

int main()
{
    auto cache = std::make_unique<Cache>();
    std::vector<std::thread> threads;
    for (auto scene :
         {play<hold_global, wait_global>, play<hold_member, wait_member>, play<hold_other, wait_other>,
          play<hold_index, wait_index>, play<hold_nested, wait_nested>})
        threads.emplace_back(scene, cache.get());
    std::mutex idle;
    std::unique_lock guard(idle);
    for (;;)
        std::condition_variable().wait_for(guard, std::chrono::milliseconds(100));
}
