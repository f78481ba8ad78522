/*
 * A service that is rarely on a CPU. Its CPU time is in checksum, but its workers mostly wait in ask_backend:
 * for backend_lock, and for the backend's reply. A pool of threads has nothing to do.
 */
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include <pthread.h>
#include <unistd.h>

enum { WORKERS = 4, REQUESTS = 3, POOL = 16, BACKEND_MICROSECONDS = 60000, CHECKSUM_TURNS = 2000000 };

static int requests[2], replies[2];
std::mutex backend_lock, queue_lock;
std::condition_variable queue_changed;
static bool is_stopping;
static volatile unsigned sink;

__attribute__((noinline)) void checksum()
{
    for (unsigned i = 0; i < CHECKSUM_TURNS; i++)
        sink = sink * 31 + i;
}

__attribute__((noinline)) void ask_backend()
{
    std::lock_guard<std::mutex> guard(backend_lock);
    char byte = 1;
    if (write(requests[1], &byte, 1) != 1 || read(replies[0], &byte, 1) != 1)
        abort();
}

__attribute__((noinline)) void serve()
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < REQUESTS; i++) {
        checksum();
        ask_backend();
    }
    sink = 0;
}

__attribute__((noinline)) void answer_requests()
{
    pthread_setname_np(pthread_self(), "backend");
    for (char byte; read(requests[0], &byte, 1) == 1;)
        if (usleep(BACKEND_MICROSECONDS) != 0 || write(replies[1], &byte, 1) != 1)
            abort();
}

__attribute__((noinline)) void wait_for_work()
{
    pthread_setname_np(pthread_self(), "pool");
    std::unique_lock<std::mutex> guard(queue_lock);
    while (!is_stopping)
        queue_changed.wait(guard);
}

int main()
{
    if (pipe(requests) != 0 || pipe(replies) != 0)
        return 1;
    std::vector<std::thread> helpers, workers;
    helpers.emplace_back(answer_requests);
    for (int i = 0; i < POOL; i++)
        helpers.emplace_back(wait_for_work);
    for (int i = 0; i < WORKERS; i++)
        workers.emplace_back(serve);
    for (std::thread &worker : workers)
        worker.join();
    close(requests[1]);
    {
        std::lock_guard<std::mutex> guard(queue_lock);
        is_stopping = true;
    }
    queue_changed.notify_all();
    for (std::thread &helper : helpers)
        helper.join();
}
