/* Two mutexes that share a line; only libc touches them.
 * Expect false: queue.head_lock queue.tail_lock
 */
#include "harness.h"

struct queue {
    pthread_mutex_t head_lock;
    APART pthread_mutex_t tail_lock;
};

#define VISIT(lock) (pthread_mutex_lock(lock), pthread_mutex_unlock(lock))

static void work(void *object, int thread)
{
    struct queue *queue = object;
    if (thread % 2) {
        REPEAT VISIT(&queue->head_lock);
    } else {
        REPEAT VISIT(&queue->tail_lock);
    }
}

int main(int count, char **arguments)
{
    return run_threads(arguments, work, new_lines(sizeof(struct queue)));
}
