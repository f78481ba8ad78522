/*
 * Contends for locks of each kind and in each kind of memory, all at once. For each, a function hold_NAME
 * sleeps with the lock while wait_NAME asks for it. Other threads wait on a condition variable and a
 * semaphore. That goes on until the program is killed. With an argument, two threads deadlock instead, and
 * the program ends after that many milliseconds.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, noclone))

enum { HOLD_MICROSECONDS = 60000 };

struct account {
    long balance;
    pthread_mutex_t mutex;
    pthread_rwlock_t history;
};

static pthread_mutex_t plain, stripes[4], recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP, idle;
static pthread_mutex_t robust, inheriting, timed;
static pthread_rwlock_t table;
static struct {
    long size;
    pthread_mutex_t guard;
} registry;
static pthread_cond_t work_came;
static sem_t tokens;
static int is_over;

struct scene {
    void (*hold)(struct scene *), (*wait)(struct scene *);
    struct account *account;
    sem_t is_held, has_waited;
};

SEPARATE static void keep(struct scene *scene)
{
    sem_post(&scene->is_held);
    usleep(HOLD_MICROSECONDS);
}

SEPARATE static void take(pthread_mutex_t *mutex)
{
    if (pthread_mutex_lock(mutex) != 0)
        abort();
}

SEPARATE static void take_in_time(pthread_mutex_t *mutex)
{
    if (pthread_mutex_timedlock(mutex, &(struct timespec){.tv_sec = time(NULL) + 1000}) != 0)
        abort();
}

#define SCENE(name, holder_takes, waiter_takes, release, lock)                                               \
    SEPARATE static void hold_##name(struct scene *scene)                                                    \
    {                                                                                                        \
        holder_takes(lock);                                                                                  \
        keep(scene);                                                                                         \
        release(lock);                                                                                       \
    }                                                                                                        \
    SEPARATE static void wait_##name(struct scene *scene)                                                    \
    {                                                                                                        \
        waiter_takes(lock);                                                                                  \
        release(lock);                                                                                       \
    }
#define MUTEX_SCENE(name, lock)                                                                              \
    SCENE(name, pthread_mutex_lock, pthread_mutex_lock, pthread_mutex_unlock, lock)

MUTEX_SCENE(plain, &plain)
MUTEX_SCENE(stripe, &stripes[2])
MUTEX_SCENE(recursive, &recursive)
MUTEX_SCENE(robust, &robust)
MUTEX_SCENE(inheriting, &inheriting)
SCENE(timed, pthread_mutex_lock, take_in_time, pthread_mutex_unlock, &timed)
MUTEX_SCENE(registry, &registry.guard)
SCENE(heap, take, take, pthread_mutex_unlock, &scene->account->mutex)
MUTEX_SCENE(shared, &scene->account->mutex)
SCENE(table, pthread_rwlock_wrlock, pthread_rwlock_rdlock, pthread_rwlock_unlock, &table)
SCENE(history, pthread_rwlock_wrlock, pthread_rwlock_wrlock, pthread_rwlock_unlock, &scene->account->history)

static void *run_holder(void *argument)
{
    struct scene *scene = argument;
    for (;;) {
        scene->hold(scene);
        sem_wait(&scene->has_waited);
    }
    return NULL;
}

static void *run_waiter(void *argument)
{
    struct scene *scene = argument;
    for (;;) {
        sem_wait(&scene->is_held);
        scene->wait(scene);
        sem_post(&scene->has_waited);
    }
    return NULL;
}

static void *await_work(void *unused)
{
    pthread_mutex_lock(&idle);
    while (!is_over)
        pthread_cond_wait(&work_came, &idle);
    pthread_mutex_unlock(&idle);
    return unused;
}

static void *await_token(void *unused)
{
    sem_wait(&tokens);
    return unused;
}

static pthread_barrier_t both_hold_one;

SEPARATE static void *take_in_order(void *unused)
{
    pthread_mutex_lock(&stripes[0]);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&stripes[1]);
    return unused;
}

SEPARATE static void *take_in_reverse(void *unused)
{
    pthread_mutex_lock(&stripes[1]);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&stripes[0]);
    return unused;
}

static int deadlock(int milliseconds)
{
    pthread_t thread;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&thread, NULL, take_in_order, NULL);
    pthread_create(&thread, NULL, take_in_reverse, NULL);
    return usleep(1000 * milliseconds);
}

static struct scene *share_between_processes(void)
{
    struct scene *scene = mmap(NULL, sizeof *scene + sizeof *scene->account, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *scene =
        (struct scene){.hold = hold_shared, .wait = wait_shared, .account = (struct account *)(scene + 1)};
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&scene->account->mutex, &attributes);
    sem_init(&scene->is_held, 1, 0);
    sem_init(&scene->has_waited, 1, 0);
    return scene;
}

static void make_rare_mutexes(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&inheriting, &attributes);
}

int main(int count, char **arguments)
{
    if (count > 1)
        return deadlock(atoi(arguments[1]));
    make_rare_mutexes();
    struct scene *shared = share_between_processes();
    if (!fork())
        _exit(run_holder(shared) != NULL);
    struct account *account = calloc(1, sizeof *account);
#define PLAY(name)                                                                                           \
    {                                                                                                        \
        .hold = hold_##name, .wait = wait_##name, .account = account                                         \
    }
    struct scene scenes[] = {PLAY(plain), PLAY(stripe),  PLAY(recursive), PLAY(registry),   PLAY(heap),
                             PLAY(table), PLAY(history), PLAY(robust),    PLAY(inheriting), PLAY(timed)};
    enum { SCENES = sizeof scenes / sizeof *scenes };
    pthread_t threads[SCENES][2], idlers[2];
    pthread_create(&idlers[0], NULL, await_work, NULL);
    pthread_create(&idlers[1], NULL, await_token, NULL);
    for (int i = 0; i < SCENES; i++) {
        sem_init(&scenes[i].is_held, 0, 0);
        sem_init(&scenes[i].has_waited, 0, 0);
        pthread_create(&threads[i][0], NULL, run_holder, &scenes[i]);
        pthread_create(&threads[i][1], NULL, run_waiter, &scenes[i]);
    }
    run_waiter(shared);
}
