/* many_threads COUNT SECONDS: starts the threads, prints a line, and lets each work that long once a line
 * arrives. */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t start;
static double seconds;

SEPARATE static void *thread_work(void *unused)
{
    pthread_barrier_wait(&start);
    BURN(seconds);
    return NULL;
}

int main(int count, char **arguments)
{
    static pthread_t threads[8192];
    unsigned wanted = count > 2 ? (unsigned)strtoul(arguments[1], NULL, 10) % 8192 : 0;
    seconds = strtod(arguments[count - 1], NULL);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&start, NULL, wanted + 1);
    for (unsigned i = 0; i < wanted; i++)
        if (pthread_create(&threads[i], &small, thread_work, NULL) != 0)
            return 1;
    puts("ready");
    fflush(stdout);
    getchar();
    pthread_barrier_wait(&start);
    for (unsigned i = 0; i < wanted; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
