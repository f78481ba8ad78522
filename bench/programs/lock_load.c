/*
 * lock_load MODE SECONDS: a load for measuring what tracing locks costs. It first contends for a mutex once,
 * so that the breakpoints are armed. It then prints how many rounds it made in the time, its CPU time, its
 * parent's CPU time and the elapsed time. In each round of a mode:
 *
 *     hot      one of four threads takes a mutex for a few dozen nanoseconds
 *     convoy   the same for 2 us, with as much work outside, so that threads often sleep on it
 *     sleep    the only thread sleeps for 200 us
 *     create   a thread is created and joined
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, SETTLING_US = 100000, CONVOY_NS = 2000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_over;
static long rounds, work_time;

static long nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void work(void)
{
    for (long end = nanoseconds(CLOCK_MONOTONIC) + work_time;
         work_time && nanoseconds(CLOCK_MONOTONIC) < end;)
        continue;
}

static void *contend(void *unused)
{
    do {
        pthread_mutex_lock(&mutex);
        rounds++;
        work();
        pthread_mutex_unlock(&mutex);
        work();
    } while (!is_over);
    return unused;
}

static void contend_in_threads(int count, useconds_t microseconds)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, contend, NULL);
    usleep(microseconds);
    if (is_over)
        pthread_mutex_unlock(&mutex);
    is_over = 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int count, char **arguments)
{
    clockid_t parent;
    if (count != 3 || clock_getcpuclockid(getppid(), &parent))
        return 2;
    is_over = 1;
    pthread_mutex_lock(&mutex);
    contend_in_threads(1, SETTLING_US);
    is_over = 0;

    const char *mode = arguments[1];
    long duration = (long)(atof(arguments[2]) * 1e9), own = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    long parents = nanoseconds(parent), began = nanoseconds(CLOCK_MONOTONIC);
    work_time = strcmp(mode, "convoy") == 0 ? CONVOY_NS : 0;
    if (work_time || strcmp(mode, "hot") == 0)
        contend_in_threads(THREADS, (useconds_t)(duration / 1000));
    for (pthread_t thread; nanoseconds(CLOCK_MONOTONIC) < began + duration; rounds++) {
        if (strcmp(mode, "sleep") == 0)
            usleep(200);
        else if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    printf("%ld %ld %ld %ld\n", rounds, nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - own,
           nanoseconds(parent) - parents, nanoseconds(CLOCK_MONOTONIC) - began);
    return 0;
}
