/* Counts for a while, then waits for the end of its input. With an argument, a second thread waits too. */
#include <pthread.h>
#include <unistd.h>

static volatile unsigned sink;

__attribute__((noipa)) void step(unsigned number)
{
    sink += number % 3 ? number : sink;
}

__attribute__((noipa)) void *wait_for_input(void *unused)
{
    char byte;
    return (void *)read(STDIN_FILENO, &byte, 1);
}

int main(int count, char **arguments)
{
    void (*volatile indirect)(unsigned) = step;
    for (unsigned i = 0; i < 3000; i++)
        indirect(i);
    if (count > 1)
        pthread_create(&(pthread_t){0}, NULL, wait_for_input, NULL);
    wait_for_input(NULL);
}
