#include "kernel/events/keeper.h"

#include "base/workers.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <unistd.h>

/*
 * Reserved for the binaries that a recorder holds open, up to half of the limit. This is the usual ulimit -n.
 */
enum { RESERVED_DESCRIPTORS = 1024 };

struct keeper {
    pthread_t thread;
    sem_t answered, released;
    const int_vector *wanted;
    bool holds; /* The thread has a table of its own. */
};

bool descriptors_fit(size_t count)
{
    size_t limit = (size_t)getdtablesize();
    return count + MIN(RESERVED_DESCRIPTORS, limit / 2) <= limit;
}

/*
 * The thread must not keep other descriptors open. A copy of a pipe's write end would keep its reader
 * waiting.
 */
static void close_all_but(const int_vector *wanted)
{
    int limit = getdtablesize();
    AUTO_FREE bool *is_wanted = memory_new((size_t)limit, sizeof *is_wanted);
    vector_each(descriptor, wanted)
        if (*descriptor >= 0)
            is_wanted[*descriptor] = true;
    for (int descriptor = 0; descriptor < limit; descriptor++)
        if (!is_wanted[descriptor])
            close(descriptor);
}

static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    if ((keeper->holds = unshare(CLONE_FILES) == 0))
        close_all_but(keeper->wanted);
    sem_post(&keeper->answered);
    (void)TEMP_FAILURE_RETRY(sem_wait(&keeper->released));
    return NULL;
}

struct keeper *keeper_take(int_vector *descriptors)
{
    struct keeper *keeper = NEW(struct keeper);
    keeper->wanted = descriptors;
    sem_init(&keeper->answered, 0, 0);
    sem_init(&keeper->released, 0, 0);
    if (!thread_start(&keeper->thread, keep, keeper)) {
        free(keeper);
        return NULL;
    }
    (void)TEMP_FAILURE_RETRY(sem_wait(&keeper->answered));
    if (!keeper->holds) {
        keeper_free(keeper);
        return NULL;
    }
    vector_each(descriptor, descriptors)
        descriptor_close(descriptor);
    return keeper;
}

void keeper_free(struct keeper *keeper)
{
    sem_post(&keeper->released);
    pthread_join(keeper->thread, NULL);
    free(keeper);
}
