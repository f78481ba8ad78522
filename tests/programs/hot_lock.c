/* Three threads each take a mutex argv[1] times. They yield while they hold it, so it is contended on one CPU
 * too. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

static pthread_mutex_t turnstile;

static void *pass(void *rounds)
{
    for (long i = atol(rounds); i > 0; i--) {
        pthread_mutex_lock(&turnstile);
        sched_yield();
        pthread_mutex_unlock(&turnstile);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, pass, arguments[1]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
