/*
 * A program that handles signals itself. It prints "ready", then the number of each signal that it gets. It
 * spends CPU time in save() after each, and exits with 5 once its standard input is closed.
 */
#include "burn.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

SEPARATE static void save(void)
{
    BURN(0.05);
}

int main(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGQUIT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    struct pollfd watched[] = {{.fd = signalfd(-1, &set, 0), .events = POLLIN}, {.fd = 0, .events = POLLIN}};
    dprintf(STDERR_FILENO, "ready\n");
    struct signalfd_siginfo info;
    while (poll(watched, 2, -1) > 0 && watched[0].revents && read(watched[0].fd, &info, sizeof info) > 0) {
        save();
        dprintf(STDERR_FILENO, "signal %u\n", info.ssi_signo);
    }
    return 5;
}
