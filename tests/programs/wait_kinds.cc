// The waits of C++'s standard library. It takes the same argument as wait_kinds.c, and prints the same lines.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <list>
#include <mutex>
#include <pthread.h>
#include <shared_mutex>
#include <thread>
#include <unistd.h>

using Clock = std::chrono::steady_clock;

std::mutex config_lock, queue_lock;
std::shared_mutex index_lock;
std::condition_variable queue_ready;

static std::chrono::milliseconds timer;
static bool is_queued;
static int gate[2];
static std::promise<void> answer;
static std::future<void> answered = answer.get_future();
static std::thread joined;

// The empty statement prevents a tail call, so that the function stays on the stack.
#define WAIT(name, ...)                                                                                      \
    extern "C" __attribute__((noinline)) void name()                                                         \
    {                                                                                                        \
        __VA_ARGS__;                                                                                         \
        __asm__ volatile("");                                                                                \
    }

// clang-format off
WAIT(wait_timer, std::this_thread::sleep_for(timer))
WAIT(wait_mutex, std::lock_guard guard(config_lock))
WAIT(wait_rwlock, std::shared_lock guard(index_lock))
WAIT(wait_condition, std::unique_lock guard(queue_lock); queue_ready.wait(guard, [] { return is_queued; }))
WAIT(wait_future, answered.get())
WAIT(wait_thread, joined.join())
WAIT(wait_pipe, char byte; (void)!read(gate[0], &byte, 1))
// clang-format on

struct Wait {
    const char *function;
    void (*call)();
    std::thread thread;
    std::atomic<long> began, waited;
};

static long now()
{
    return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

extern "C" __attribute__((noinline)) void measure(Wait *wait)
{
    pthread_setname_np(pthread_self(), wait->function);
    wait->began = now();
    wait->call();
    wait->waited = now() - wait->began;
}

static std::list<Wait> waits;

static void add(const char *function, void (*call)(), const char *kind, const char *object)
{
    printf("expect\t%s\t%s\t%s\n", function, kind, object);
    Wait &wait = waits.emplace_back();
    wait.function = function;
    wait.call = call;
    wait.thread = std::thread(measure, &wait);
    while (!wait.began)
        std::this_thread::yield();
}
#define ADD(function, kind, object) add(#function, function, kind, object)

int main(int count, char **arguments)
{
    std::chrono::milliseconds duration(count > 1 ? atoi(arguments[1]) : 0);
    timer = duration.count() ? duration : std::chrono::hours(1);
    if (pipe(gate))
        return 2;
    joined = std::thread([] {
        char byte;
        (void)!read(gate[0], &byte, 1);
    });
    config_lock.lock();
    index_lock.lock();
    ADD(wait_timer, "timer", "");
    ADD(wait_mutex, "lock", "config_lock");
    ADD(wait_rwlock, "futex", "index_lock");
    ADD(wait_condition, "futex", "queue_ready");
    ADD(wait_future, "futex", "");
    ADD(wait_thread, "thread", "");
    ADD(wait_pipe, "pipe", "");
    printf("ready\n");
    fflush(stdout);
    if (duration.count())
        std::this_thread::sleep_for(duration);
    else
        getchar();

    close(gate[1]);
    config_lock.unlock();
    index_lock.unlock();
    answer.set_value();
    queue_lock.lock();
    is_queued = true;
    queue_lock.unlock();
    queue_ready.notify_one();
    for (Wait &wait : waits)
        if (duration.count() || wait.call != wait_timer)
            wait.thread.join();
    for (Wait &wait : waits)
        printf("waited\t%s\t%ld\n", wait.function, wait.waited ? wait.waited.load() : now() - wait.began);
    fflush(stdout);
    _exit(0);
}
