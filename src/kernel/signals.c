#include "kernel/signals.h"

#include "base/clock.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t first_mask;

static sigset_t stopping_signals(void)
{
    sigset_t set;
    struct sigaction hangup;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGQUIT);
    /* Under nohup, a hangup must stay ignored. */
    if (sigaction(SIGHUP, NULL, &hangup) != 0 || hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    return set;
}

struct signals signals_capture(void)
{
    static const int steering[] = {SIGCHLD, SIGUSR2, SIGWINCH, SIGXFSZ};
    sigset_t set = stopping_signals(), previous;
    for (size_t i = 0; i < COUNT_OF(steering); i++)
        sigaddset(&set, steering[i]);
    signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &set, &previous);
    bool is_first_capture = !sigismember(&previous, SIGXFSZ);
    if (is_first_capture)
        first_mask = previous;
    return (struct signals){signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
}

void signals_close(struct signals *signals)
{
    if (signals->descriptor)
        descriptor_close(&signals->descriptor);
}

unsigned signals_take(struct signals *signals)
{
    unsigned arrived = 0;
    for (struct signalfd_siginfo info; read(signals->descriptor, &info, sizeof info) == sizeof info;) {
        sigset_t stopping = stopping_signals();
        arrived |= SIGNAL_BIT(info.ssi_signo);
        if (!signals->stop && sigismember(&stopping, (int)info.ssi_signo)) {
            signals->stop = (int)info.ssi_signo;
            signals->from_terminal = info.ssi_code == SI_KERNEL;
        }
    }
    return arrived;
}

bool signals_wait(struct signals *signals, uint64_t longest)
{
    struct timespec timeout = timespec_of(longest);
    if (!signals->stop && ppoll(&(struct pollfd){signals->descriptor, POLLIN}, 1, &timeout, NULL) > 0)
        signals_take(signals);
    return !signals->stop;
}

void signals_restore_first_mask(void)
{
    sigdelset(&first_mask, SIGPIPE);
    pthread_sigmask(SIG_SETMASK, &first_mask, NULL);
}

sigset_t signals_unblock_stopping(void)
{
    sigset_t stopping = stopping_signals(), previous;
    pthread_sigmask(SIG_UNBLOCK, &stopping, &previous);
    return previous;
}
