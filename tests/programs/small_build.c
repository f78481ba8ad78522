/*
 * Stands in for a compiler: `small_build SECONDS ARGUMENTS...` uses that much CPU time in each of two
 * threads. It then waits for the file "go" if the last argument is "wait".
 */
#include "burn.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *work(void *seconds)
{
    BURN(*(double *)seconds);
    return NULL;
}

static void *optimise(void *seconds)
{
    pthread_setname_np(pthread_self(), "optimiser");
    return work(seconds);
}

int main(int count, char **arguments)
{
    double seconds = atof(arguments[1]);
    pthread_t thread;
    pthread_create(&thread, NULL, optimise, &seconds);
    work(&seconds);
    pthread_join(thread, NULL);
    while (!strcmp(arguments[count - 1], "wait") && access("go", F_OK) != 0)
        usleep(10000);
}
