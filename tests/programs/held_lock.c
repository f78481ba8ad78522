/*
 * Threads contend for one lock, which they hold either long and rarely or briefly and often. The program logs
 * each wait and each hold, and prints as JSON how much of the waiting each kind of hold caused.
 *
 *     held_lock SECONDS BRIEF_MICROSECONDS [sleeping]
 *
 * The long holder spins, or with "sleeping" it sleeps. Between holds a thread sleeps briefly, so not every
 * short wait is for the lock. It also compiles as C++, and then uses std::mutex.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

#ifdef __cplusplus
#include <mutex>
typedef std::mutex mutex_type;
#define LOCK(lock) std::lock_guard<std::mutex> guard(lock)
#define UNLOCK(mutex)
#else
typedef pthread_mutex_t mutex_type;
#define LOCK(mutex) pthread_mutex_lock(&(mutex))
#define UNLOCK(mutex) pthread_mutex_unlock(&(mutex))
#endif

enum { THREADS = 3, MOST_HOLDS = 1 << 20, LONG_MICROSECONDS = 10000, LONG_PERIOD = 50000000 };

struct ledger {
    long count;
    mutex_type mutex;
};

static struct hold {
    long asked, got, released;
    int is_long;
} holds[MOST_HOLDS];
static long deadline, brief_microseconds;
static int sleeps;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

SEPARATE static void work(struct ledger *ledger, long asked, int is_long)
{
    struct hold *hold = &holds[ledger->count++];
    hold->asked = asked;
    hold->got = now();
    hold->is_long = is_long;
    if (is_long && sleeps)
        usleep(LONG_MICROSECONDS);
    while (now() < hold->got + 1000 * (is_long ? LONG_MICROSECONDS : brief_microseconds))
        continue;
    hold->released = now();
}

/* With optimisation, the unlock is a tail call in both. */
SEPARATE static void hold_long(struct ledger *ledger, long asked)
{
    LOCK(ledger->mutex);
    work(ledger, asked, 1);
    UNLOCK(ledger->mutex);
}

SEPARATE static void hold_briefly(struct ledger *ledger, long asked)
{
    LOCK(ledger->mutex);
    work(ledger, asked, 0);
    UNLOCK(ledger->mutex);
}

SEPARATE static void outside_the_lock(unsigned *seed)
{
    usleep(rand_r(seed) % (2 * brief_microseconds + 1));
}

static void *worker(void *ledger)
{
    unsigned seed = (unsigned)now();
    for (long time, next_long = 0; (time = now()) < deadline; outside_the_lock(&seed)) {
        if (time > next_long && next_long)
            hold_long((struct ledger *)ledger, time);
        else
            hold_briefly((struct ledger *)ledger, time);
        if (time > next_long)
            next_long = time + rand_r(&seed) % (2L * THREADS * LONG_PERIOD);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    struct ledger *ledger = (struct ledger *)calloc(1, sizeof *ledger);
    deadline = now() + (long)(atof(arguments[1]) * 1e9);
    brief_microseconds = atol(arguments[2]);
    sleeps = count > 3;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, worker, ledger);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    long waited = 0, caused[2] = {0, 0};
    for (long i = 0; i < ledger->count; i++) {
        waited += holds[i].got - holds[i].asked;
        for (const struct hold *other = &holds[i]; other-- > holds && other->released > holds[i].asked;)
            caused[other->is_long] +=
                other->released - (other->got > holds[i].asked ? other->got : holds[i].asked);
    }
    printf("{\"holds\": %ld, \"wait_ns\": %ld, \"brief_ns\": %ld, \"long_ns\": %ld}\n", ledger->count, waited,
           caused[0], caused[1]);
}
