/* crowd THREADS SECONDS: starts that many threads, which all spin from the same moment for that long. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { STACK_SIZE = 256 << 10, TURNS_BETWEEN_CLOCK_READS = 100000 };

static pthread_barrier_t all_started;
static double end;

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *spin(void *unused)
{
    pthread_barrier_wait(&all_started);
    while (seconds_now() < end)
        for (volatile int turn = 0; turn < TURNS_BETWEEN_CLOCK_READS; turn++)
            continue;
    return unused;
}

int main(int count, char **arguments)
{
    int threads = count == 3 ? atoi(arguments[1]) : 0;
    pthread_attr_t attributes;
    if (threads < 1 || pthread_barrier_init(&all_started, NULL, (unsigned)threads + 1))
        return 2;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (pthread_t thread; threads--;)
        if (pthread_create(&thread, &attributes, spin, NULL))
            return 1;
    end = seconds_now() + atof(arguments[2]);
    pthread_barrier_wait(&all_started);
    pthread_exit(NULL);
}
