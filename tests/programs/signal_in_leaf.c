/* Spends its time in a signal handler that has interrupted `waiting`, a function with no stack frame. */
#include "burn.h"

#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t is_waiting, is_done;

SEPARATE static void handler(int number)
{
    if (!is_waiting || is_done)
        return;
    BURN(0.5); // NOLINT(bugprone-signal-handler,cert-sig30-c): it only reads a clock
    is_done = 1;
}

SEPARATE static void waiting(void)
{
    while (!is_done)
        is_waiting = 1;
}

SEPARATE static void caller(void)
{
    waiting();
    KEEP_FRAME();
}

int main(void)
{
    const struct timeval interval = {.tv_usec = 20000};
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_interval = interval, .it_value = interval}, NULL);
    caller();
    return 0;
}
