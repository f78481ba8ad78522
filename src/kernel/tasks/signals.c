#include "kernel/tasks/signals.h"

#include "base/clock.h"
#include "kernel/tasks/inheritance.h"
#include "kernel/tasks/signal_relay.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* timeout(1) signals its child and then the group. This allows for a time slice or two between the calls. */
#define REPEAT_WINDOW (50 * MILLISECOND)

/* The latest stopping signal that was taken. */
static struct {
    int number;
    pid_t sender; /* It is 0 if the terminal sent the signal. */
    uint64_t time;
} latest;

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
    static const int controlling[] = {SIGCHLD, SIGUSR2, SIGWINCH};
    sigset_t set = stopping_signals();
    for (size_t i = 0; i < COUNT_OF(controlling); i++)
        sigaddset(&set, controlling[i]);
    /* While SIGCHLD is ignored, the kernel discards a child's exit status. */
    signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return (struct signals){.descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
}

void signals_close(struct signals *signals)
{
    if (signals->descriptor)
        descriptor_close(&signals->descriptor);
}

static void take_stopping_signal(struct signals *signals, const struct signalfd_siginfo *info)
{
    latest.number = (int)info->ssi_signo;
    latest.sender = (pid_t)info->ssi_pid;
    latest.time = clock_now();
    bool was_for_command_too = signal_relay_pass_on(latest.number);
    bool is_left_to_command = was_for_command_too && (latest.number == SIGINT || latest.number == SIGQUIT);
    if (!signals->stop && !is_left_to_command)
        signals->stop = latest.number;
}

unsigned signals_take(struct signals *signals)
{
    unsigned arrived = 0;
    for (struct signalfd_siginfo info; read(signals->descriptor, &info, sizeof info) == sizeof info;) {
        sigset_t stopping = stopping_signals();
        arrived |= SIGNAL_BIT(info.ssi_signo);
        if (sigismember(&stopping, (int)info.ssi_signo))
            take_stopping_signal(signals, &info);
    }
    return arrived;
}

bool signals_wait(struct signals *signals, uint64_t longest)
{
    struct timespec timeout = timespec_of(longest);
    struct pollfd watched = {.fd = signals->descriptor, .events = POLLIN};
    if (!signals->stop && ppoll(&watched, 1, &timeout, NULL) > 0)
        signals_take(signals);
    return !signals->stop;
}

bool signals_interrupted(void)
{
    return latest.number;
}

/*
 * Discards a second copy of the latest signal from the same sender, which would otherwise end perfglass
 * before it reports.
 */
static void discard_repeat(void)
{
    sigset_t set;
    siginfo_t info;
    sigemptyset(&set);
    sigaddset(&set, latest.number);
    struct timespec timeout = timespec_of(subtract_saturating(latest.time + REPEAT_WINDOW, clock_now()));
    if (sigtimedwait(&set, &info, &timeout) > 0 && info.si_pid != latest.sender)
        raise(latest.number);
}

void signals_release(void)
{
    signal_relay_reap();
    if (latest.sender)
        discard_repeat();
    latest.sender = 0;
    sigset_t set = stopping_signals();
    for (int number = 1; number < NSIG; number++)
        if (sigismember(inherited_signal_mask(), number) == 1)
            sigdelset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
